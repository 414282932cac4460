"""The readers' labels and masks as cohort tables."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from covid_bundle.classes import Classes
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN, Case
from covid_bundle.errors import CohortError, StudyError
from covid_bundle.formats import TABLE_IN_FOLDER
from covid_bundle.integrations.label.agreement import agreement, write_agreed_mask
from covid_bundle.integrations.label.catalogue import Catalogue
from covid_bundle.integrations.label.readings import Readings, agreed_label
from covid_bundle.output import atomic, require_unused, write_csv

logger = logging.getLogger(__name__)
MASKS_TABLE, READINGS_TABLE, AGREEMENT_TABLE = "masks.csv", "readings.csv", "agreement.csv"


def export_labels(catalogue: Catalogue, folder: Path) -> list[dict[str, object]]:
    """Returns the rows of the table of agreement."""
    require_unused(folder)
    store = Readings(catalogue.work)
    readings = {image_id: store.of(image_id) for image_id in store.study_ids()}
    if not readings:
        raise CohortError(f"No study in {catalogue.work} has a label yet.")
    with atomic(folder) as draft:
        write_tables(agreed_cases(catalogue, store, draft), draft)
        rows = [
            {"study": image_id, "reader": each.reader, "label": each.label, "outlined": " ".join(each.masks)}
            for image_id, own in readings.items()
            for each in own
        ]
        write_csv(draft / READINGS_TABLE, list(rows[0]), rows)
        if pairs := list(agreement(readings)):
            write_csv(draft / AGREEMENT_TABLE, list(pairs[0]), pairs)
    return pairs


def agreed_cases(catalogue: Catalogue, readings: Readings, folder: Path) -> list[Case]:
    """A case for each study that has been read, with its masks in ``folder``. Its label is empty if none is agreed."""
    return _in_one_set_of_classes(list(_cases(catalogue, readings, folder)), catalogue.model.info.classes)


def write_tables(cases: Sequence[Case], folder: Path) -> None:
    """One of the cases with a label, and one of those with masks, as far as there are any."""
    tables = {
        TABLE_IN_FOLDER: [case for case in cases if case.label],
        MASKS_TABLE: [case for case in cases if case.masks],
    }
    for name, own in tables.items():
        if rows := [case.to_row(folder) for case in own]:
            write_csv(folder / name, list(rows[0]), rows)


def _cases(catalogue: Catalogue, store: Readings, folder: Path) -> Iterator[Case]:
    for image_id in store.study_ids():
        try:
            scan = catalogue.scan(image_id)
        except StudyError as error:
            logger.warning("Left out: %s", error)
            continue
        readings, masks = store.of(image_id), {}
        for column in (LUNG_COLUMN, LESION_COLUMN):
            if files := [each.masks[column] for each in readings if column in each.masks]:
                masks[column] = folder / "masks" / f"{image_id}_{column}.nii.gz"
                write_agreed_mask(files, masks[column])
        columns = {"study": image_id, "readers": str(len(readings)), LUNG_COLUMN: "", LESION_COLUMN: ""}
        label = agreed_label(readings, catalogue.model.info.classes) or ""
        yield Case(Path(scan.source), label, scan.ids.patient_id if scan.ids else None, None, scan.key, columns, masks)


def _in_one_set_of_classes(cases: list[Case], classes: Classes) -> list[Case]:
    """If one label says only "not positive", that is all that is known alike of every study."""
    vague = classes.positive_or_not().names[0]
    if all(case.label != vague for case in cases):
        return cases
    return [case if case.label in ("", classes.positive) else replace(case, label=vague) for case in cases]
