"""What a study may be called. Exports often name a folder after the patient, so no folder's name is used."""

from dataclasses import dataclass
from datetime import date

from covid_bundle.imaging.dicom.header import StudyTags


@dataclass(frozen=True, slots=True)
class StudyIds:
    """Each is None where the source does not give it. ``study_date`` is like 2020-04-03."""

    patient_id: str | None = None
    accession: str | None = None
    study_uid: str | None = None
    study_date: str | None = None

    @classmethod
    def of(cls, tags: StudyTags) -> "StudyIds":
        try:
            day = date.fromisoformat(tags.date.replace(".", "")).isoformat()
        except ValueError:
            day = None
        return cls(tags.patient_id or None, tags.accession or None, tags.uid or None, day)

    @property
    def name(self) -> str:
        return self.patient_id or self.accession or "study"

    @property
    def title(self) -> str:
        """``Patient 0412, 2020-04-03, accession A77``, as far as they are known."""
        parts = self.patient_id and f"Patient {self.patient_id}", self.study_date
        named = filter(None, (*parts, self.accession and f"accession {self.accession}"))
        return ", ".join(named) if self.patient_id or self.accession else f"Study {self.study_uid or 'without ids'}"
