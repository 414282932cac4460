"""The labelled patients that no version is trained on, and how a version does on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from covid_bundle.cohort.groups import owner
from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.evaluation.assessment import Assessment, score_slices
from covid_bundle.evaluation.metrics import measure
from covid_bundle.evaluation.outlines.assessment import assess_outlines
from covid_bundle.evaluation.subset import load_subset
from covid_bundle.formats import TABLE_IN_FOLDER
from covid_bundle.inference import Predictor
from covid_bundle.integrations.label.catalogue import digest
from covid_bundle.integrations.label.tables import MASKS_TABLE

HELD_OUT_SHARE = 0.25
NEEDED_TO_TRAIN = 2  # patients of each kind: one to train on, and one to validate
LABEL_FIGURES, OUTLINE_FIGURES = ("balanced_accuracy", "auc"), ("lung_dice", "lesion_dice")
DIGITS = 2  # to which figures are compared


def with_splits(cases: Sequence[Case], earlier_tables: Iterable[Path]) -> list[Case]:
    """A patient stays on the side on which an earlier table had her. New ones fill up the held-out share."""
    earlier = (case for table in earlier_tables for case in read_cases(table, check_images=False, labelled=False))
    is_held = {owner(case): case.split == "test" for case in earlier}
    kinds: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        kinds[owner(case)] |= {case.label, "with masks" if case.masks else ""} - {""}
    total = Counter(kind for own in kinds.values() for kind in own)
    held = Counter(kind for patient, own in kinds.items() if is_held.get(patient) for kind in own)
    for patient in sorted(kinds.keys() - is_held.keys(), key=digest):
        is_wanted = any(held[kind] < round(HELD_OUT_SHARE * total[kind]) for kind in kinds[patient])
        is_held[patient] = is_wanted and all(total[kind] - held[kind] > NEEDED_TO_TRAIN for kind in kinds[patient])
        held.update(kinds[patient] if is_held[patient] else ())
    return [replace(case, split="test" if is_held[owner(case)] else "train") for case in cases]


def held_out_figures(predictor: Predictor, cases: Sequence[Case], folder: Path) -> dict[str, float]:
    """Those that the held-out patients allow. ``folder`` has the tables of the cases."""
    model, held = predictor.model, [case for case in cases if case.split == "test"]
    figures: dict[str, float | None] = {}
    labels, classes = {case.label for case in held} - {""}, model.info.classes
    if classes.positive in labels and len(labels) > 1:
        subset = load_subset(model, folder / TABLE_IN_FOLDER, "test", other_classes=labels)
        measured = measure(Assessment(model.info, subset, score_slices(predictor, subset)).positive_or_not)
        figures |= {"balanced_accuracy": measured["class/recall"].mean(), "auc": measured["class/auc"][0, 1]}
    if any(case.masks for case in held) and (outlines := assess_outlines(model, folder / MASKS_TABLE, "test")):
        figures |= {name: outlines.report["overall"][name]["value"] for name in OUTLINE_FIGURES}
    return {name: float(value) for name, value in figures.items() if value is not None and np.isfinite(value)}


def why_not_default(before: dict[str, float], after: dict[str, float], needed: Sequence[str]) -> str | None:
    """``needed`` are the figures of what was trained, of which at least one must be known."""
    if not after.keys() & needed:
        return "Too few labelled patients are held out to judge it."
    worse = [name for name, value in before.items() if round(value - after.get(name, 0), DIGITS) > 0]
    return f"On the held-out patients it is worse in {' and '.join(worse)}." if worse else None
