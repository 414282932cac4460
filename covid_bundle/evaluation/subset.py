"""The cases that a model is evaluated on, and what may be wrong with using them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from covid_bundle import caveats
from covid_bundle.caveats import Caveat
from covid_bundle.classes import Classes, label_key
from covid_bundle.cohort.cache import Exclusion, PreparedCase, prepare_cases
from covid_bundle.cohort.cohort import report_exclusions
from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.leaks import shortcut_caveat, split_caveats
from covid_bundle.cohort.table import SPLIT_NAMES, Case, read_cases
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.formats import SPLIT_OF_RUN
from covid_bundle.inference.model import Model

EVERYTHING = "all"
SOURCE_COLUMNS = ("site", "scanner")


@dataclass(frozen=True)
class Subset:
    """Each case's label is one of the model's classes.

    Attributes:
        seen: for each case that the model was trained on, how we know: by its ``image`` or its ``patient``.
        split_caveats: those of the table that it is part of.
        classes: those to report by: the model's, unless the table says only whether a case is positive.
    """

    split: str
    cases: list[PreparedCase]
    excluded: list[Exclusion]
    seen: dict[Path, str]
    split_caveats: Sequence[Caveat]
    classes: Classes

    def seen_as(self, each: PreparedCase) -> str:
        return self.seen.get(each.file, "")

    @property
    def caveats(self) -> list[Caveat]:
        """Whatever about these cases would flatter a model."""
        found = list(self.split_caveats)
        labels = [each.case.label for each in self.cases]
        for column in SOURCE_COLUMNS:
            if shortcut := shortcut_caveat(column, [column_value(each, column) for each in self.cases], labels):
                found.append(shortcut)
        if count := sum(each.coverage == "part" for each in self.cases):
            found.append(caveats.parts_of_chests(count))
        if self.split == "val":
            found.append(caveats.VALIDATION_SPLIT)
        if count := sum(each.file in self.seen for each in self.cases):
            found.append(caveats.seen_in_training(count, len(self.cases)))
        return found


def load_subset(
    model: Model, data: str | os.PathLike[str] | None, split: str = "test", cache_dir: str | Path | None = None
) -> Subset:
    """Data without a split is used whole, unless the model's run split it."""
    if data is None:
        raise SettingError("Name the data to evaluate on with --dataset_dir.")
    cases, run_cases = read_cases(Path(str(data))), cases_of_run(model)
    split, chosen = choose_split(cases, run_cases, split, data)
    classes = model.info.classes
    meanings = {label: classes.meant_by(label) for label in {case.label for case in chosen}}
    if len(classes) > 2 and any(
        name == classes.normal and label_key(label) != label_key(name) for label, name in meanings.items()
    ):
        classes = classes.positive_or_not()
    chosen = [replace(case, label=meanings[case.label]) for case in chosen]
    prepared, excluded = prepare_cases(chosen, model.info.preprocessing, cache_dir, model.outliner_onnx)
    if not prepared:
        raise CohortError(f"No image of {data} can be used: {excluded[0].reason}")
    report_exclusions(excluded)
    seen = _seen_in_training(prepared, model, run_cases)
    return Subset(split, prepared, excluded, seen, split_caveats(cases), classes)


def cases_of_run(model: Model) -> list[Case]:
    """With the split that the run gave them. A bundle has none."""
    return read_cases(model.run / SPLIT_OF_RUN, check_images=False, labelled=False) if model.run else []


def choose_split(cases: list[Case], run_cases: list[Case], split: str, data: object) -> tuple[str, list[Case]]:
    """The split's own name, and its cases. ``data`` is for messages."""
    if split.lower() not in (*SPLIT_NAMES, EVERYTHING):
        raise SettingError(f"The split must be train, val, test or all, not {split!r}.")
    split = SPLIT_NAMES.get(split.lower(), EVERYTHING)
    if split != EVERYTHING and not any(case.split == split for case in cases):
        cases = _with_split_of_run(cases, run_cases)
    if not any(case.split for case in cases):
        split = EVERYTHING
    chosen = [case for case in cases if split in (case.split, EVERYTHING)]
    if not chosen:
        raise CohortError(f"{data} has no rows in the {split} split.")
    return split, chosen


def column_value(each: PreparedCase, column: str) -> str:
    """A cell of the case's row. The scanner comes from the DICOM header if the table does not give it."""
    return each.case.columns.get(column, each.scanner if column == "scanner" else "")


def _with_split_of_run(cases: list[Case], run_cases: list[Case]) -> list[Case]:
    splits = {case.identity: case.split for case in run_cases}
    return [replace(case, split=splits.get(case.identity, case.split)) for case in cases]


def _seen_in_training(prepared: Sequence[PreparedCase], model: Model, run_cases: list[Case]) -> dict[Path, str]:
    """A bundle knows its training images by their hashes alone; only a run knows their patients."""
    fingerprints = model.fingerprints()
    patients = {patient_key(case.patient) for case in run_cases if case.split == "train" and case.patient}
    by_patient = {
        each.file: "patient" for each in prepared if each.case.patient and patient_key(each.case.patient) in patients
    }
    return by_patient | {each.file: "image" for each in prepared if each.fingerprint in fingerprints}
