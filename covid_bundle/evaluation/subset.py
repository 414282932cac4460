"""The cases that a model is evaluated on, and what may be wrong with using them."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from covid_bundle import caveats
from covid_bundle.caveats import Caveat
from covid_bundle.classes import Classes, label_key
from covid_bundle.cohort.cache import Exclusion, PreparedCase, prepare_cases
from covid_bundle.cohort.cohort import report_exclusions
from covid_bundle.cohort.joining import omitted_studies
from covid_bundle.cohort.leaks import shortcut_caveat, split_caveats
from covid_bundle.cohort.table import SOURCE_COLUMNS, SPLIT_NAMES, Case, read_cases, table_of
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.evaluation.columns import column_value
from covid_bundle.evaluation.exposure import cases_of_run, exposure, has_seen_any
from covid_bundle.inference.model import Model

logger = logging.getLogger(__name__)
EVERYTHING = "all"


@dataclass(frozen=True)
class Subset:
    """Each case's label is one of the model's classes.

    Attributes:
        seen: for each case that the model was trained on, how we know: by its ``image`` or its ``patient``.
        split_caveats: those of the table that it is part of.
        classes: those to report by: the model's, unless the table says only whether a case is positive.
        calibrated_on: like ``seen``, for the cases that ``calibrate`` used.
        others: the table's rows in other splits.
        omitted: by cause, the studies of the export that never entered the table; None if that is unknown.
    """

    split: str
    cases: list[PreparedCase]
    excluded: list[Exclusion]
    seen: dict[Path, str]
    split_caveats: Sequence[Caveat]
    classes: Classes
    calibrated_on: dict[Path, str] = field(default_factory=dict)
    others: Sequence[Case] = ()
    omitted: Counter[str] | None = None

    def seen_as(self, each: PreparedCase) -> str:
        return self.seen.get(each.file, "")

    @property
    def unit(self) -> str:
        """What a row is."""
        return "study" if all(each.kind != "picture" for each in self.cases) else "image"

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
        if count := sum(each.file in self.calibrated_on for each in self.cases):
            found.append(caveats.used_for_calibration(count, len(self.cases)))
        return found


def load_subset(
    model: Model,
    data: str | os.PathLike[str] | None,
    split: str | None = "test",
    cache_dir: str | Path | None = None,
    other_classes: Collection[str] = (),
) -> Subset:
    """Data without a split is used whole, unless the model's run split it.

    Args:
        split: None is :func:`usual_split`.
        other_classes: labels that the model need not know, and that then count as not positive.
    """
    if data is None:
        raise SettingError("Name the data to evaluate on with --dataset_dir.")
    path = Path(str(data))
    cases, run_cases = read_cases(path), cases_of_run(model)
    split, chosen, others = choose_split(cases, run_cases, split or usual_split([model], cases, cache_dir), data)
    meanings, classes = _meanings({case.label for case in chosen}, model.info.classes, other_classes)
    chosen = [replace(case, label=meanings[case.label]) for case in chosen]
    prepared, excluded = prepare_cases(chosen, model.info.preprocessing, cache_dir, model.outliner_onnx)
    if not prepared:
        raise CohortError(f"No image of {data} can be used: {excluded[0].reason}")
    report_exclusions(excluded)
    seen, calibrated_on = exposure(model, prepared, others, run_cases, cache_dir)
    omitted = omitted_studies(table_of(path))
    return Subset(split, prepared, excluded, seen, split_caveats(cases), classes, calibrated_on, others, omitted)


def usual_split(models: Sequence[Model], cases: Sequence[Case], cache_dir: str | Path | None = None) -> str:
    """The test split, unless no model has seen any of the cases: then all of them are a test."""
    if not any(case.split for case in cases) or any(has_seen_any(model, cases, cache_dir) for model in models):
        return "test"
    logger.warning(
        "None of the %d cases was trained or calibrated on, so all are used, whatever their split.", len(cases)
    )
    return EVERYTHING


def choose_split(
    cases: list[Case], run_cases: list[Case], split: str, data: object
) -> tuple[str, list[Case], list[Case]]:
    """The split's own name, its cases, and the others. ``data`` is for messages."""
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
    return split, chosen, [case for case in cases if split not in (case.split, EVERYTHING)]


def _meanings(labels: set[str], classes: Classes, other_classes: Collection[str]) -> tuple[dict[str, str], Classes]:
    """The model's class for each label, and the classes to report by."""
    foreign = set(map(label_key, other_classes)) - set(map(label_key, classes.names))
    negative = classes.normal or next(name for name in classes.names if name != classes.uninformative)
    meanings = {label: negative if label_key(label) in foreign else classes.meant_by(label) for label in labels}
    is_vague = any(name == negative and label_key(label) != label_key(name) for label, name in meanings.items())
    return meanings, classes.positive_or_not() if is_vague and len(classes) > 2 else classes


def _with_split_of_run(cases: list[Case], run_cases: list[Case]) -> list[Case]:
    splits = {case.identity: case.split for case in run_cases}
    return [replace(case, split=splits.get(case.identity, case.split)) for case in cases]
