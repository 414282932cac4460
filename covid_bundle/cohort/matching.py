"""Which rows of a label sheet are about which study."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from covid_bundle.cohort.exported import ExportedStudy
from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.labels import LabelRow


@dataclass
class Matches:
    """``rows`` has a list for each study. ``doubtful`` gives the cause for each line that must not be used."""

    rows: list[list[LabelRow]]
    doubtful: dict[int, str] = field(default_factory=dict)


class _IdIndex:
    """Finds studies by an id from a sheet, which may have lost its leading zeros."""

    def __init__(self, study_ids: Sequence[str], sheet_ids: Sequence[str]) -> None:
        self._studies: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, study_id in enumerate(study_ids):
            if study_id:
                self._studies[patient_key(study_id)][study_id.casefold()].append(index)
        self._sheet_ids = {sheet_id.casefold() for sheet_id in sheet_ids}
        self._zeros_kept = any(sheet_id.startswith("0") and len(sheet_id) > 1 for sheet_id in sheet_ids)

    def find(self, sheet_id: str) -> list[int] | None:
        """None if the id could be that of more than one of the export's."""
        spellings = self._studies.get(patient_key(sheet_id), {})
        if sheet_id.casefold() in spellings and (len(spellings) == 1 or self._zeros_kept):
            return spellings[sheet_id.casefold()]
        if len(spellings) > 1:
            return None
        # An id that the sheet also has exactly belongs to that row.
        return [index for spelling, found in spellings.items() if spelling not in self._sheet_ids for index in found]


def match(studies: Sequence[ExportedStudy], rows: Sequence[LabelRow]) -> Matches:
    """An accession number names one study, and a patient id all of that patient's."""
    by_accession = _IdIndex([study.accession for study in studies], [row.accession for row in rows])
    by_patient = _IdIndex([study.patient for study in studies], [row.patient for row in rows])
    matches = Matches([[] for _ in studies])
    for row in rows:
        found = by_accession.find(row.accession) if row.accession else []
        if found == [] and row.patient:
            found = by_patient.find(row.patient)
            if found and row.accession:  # a study with another accession number is another study
                found = [index for index in found if not studies[index].accession]
        elif found:
            patients = {
                patient_key(each) for each in (row.patient, *(studies[index].patient for index in found)) if each
            }
            if len(patients) > 1:
                matches.doubtful[row.line] = "its accession number is that of another patient's study"
                continue
        if found is None:
            matches.doubtful[row.line] = "without its leading zeros, its id fits several in the export"
        for index in found or ():
            matches.rows[index].append(row)
    return matches
