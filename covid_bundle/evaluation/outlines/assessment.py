"""An outliner's agreement with the masks of a table, a study at a time."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle import caveats
from covid_bundle.caveats import Caveat
from covid_bundle.cohort.cache import Exclusion
from covid_bundle.cohort.cohort import report_exclusions
from covid_bundle.cohort.groups import owner, patient_key
from covid_bundle.cohort.leaks import split_caveats
from covid_bundle.cohort.masks import MaskedStudy, read_masked_cases, with_masks
from covid_bundle.cohort.table import Case, read_cases, table_of
from covid_bundle.errors import CohortError
from covid_bundle.evaluation.assessment import MAX_GROUPS
from covid_bundle.evaluation.columns import find_columns, group_of, in_order
from covid_bundle.evaluation.exposure import cases_of_run
from covid_bundle.evaluation.outlines.agreement import Agreement
from covid_bundle.evaluation.outlines.summary import OutlineSummary, summarize_outlines
from covid_bundle.evaluation.subset import choose_split
from covid_bundle.formats import OUTLINER_IN_RUN
from covid_bundle.imaging.outlining.outline import AERATED, OPACITY
from covid_bundle.imaging.outlining.outliner import Outliner
from covid_bundle.inference.model import Model

WORST_KEPT = 12
GRAVE_ERROR_POINTS = 10  # of opacity, in a study without lesions: it ranks with a Dice of 0


@dataclass(frozen=True)
class WorstSlice:
    """Where a study's outlines and masks differ most. ``marked`` and ``found`` hold an outline's labels."""

    hu: NDArray[np.int16]
    marked: NDArray[np.uint8]
    found: NDArray[np.uint8]
    pixel_mm: tuple[float, float]


@dataclass(frozen=True)
class OutlinedCase:
    """``seen`` says how we know that the outliner was trained on it, if it was: by its ``image`` or its ``patient``."""

    case: Case
    agreement: Agreement
    seen: str
    worst_slice: WorstSlice | None

    @property
    def disagreement(self) -> float:
        """From 0 to 1: how far the worse Dice falls short."""
        own = self.agreement
        shortfalls = [1 - each.dice for each in (own.lungs, own.lesions) if each and each.dice is not None]
        if own.lungs and not own.lungs.marked:
            shortfalls.append(float(own.lungs.found > 0))
        if own.lesions and not own.lesions.marked:
            shortfalls.append(min(1, own.found_percent / GRAVE_ERROR_POINTS))
        return max(shortfalls)


@dataclass(frozen=True)
class OutlineAssessment:
    """Only the worst few ``cases`` keep a slice.

    Attributes:
        model_id, outliner_id: in a cross-validation, those of every fold.
        known_caveats: those of the outliner and of the table.
        by: columns to group by, beside the site.
    """

    model_id: str
    outliner_id: str
    split: str
    cases: Sequence[OutlinedCase]
    excluded: Sequence[Exclusion]
    known_caveats: Sequence[Caveat]
    by: Sequence[str] = ()

    @property
    def worst(self) -> list[int]:
        """Indices into ``cases``, the worst first."""
        return _worst(self.cases)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What evaluation.json holds under ``outlines``."""
        found = list(self.known_caveats)
        if self.split == "val":
            found.append(caveats.VALIDATION_SPLIT)
        if seen := sum(bool(each.seen) for each in self.cases):
            found.append(caveats.outliner_saw(seen, len(self.cases)))
        if self.excluded:
            found.append(caveats.not_outlined(len(self.excluded)))
        return {
            "outliner": self.outliner_id,
            "split": self.split,
            **_summary(self.cases),
            "not_outlined": len(self.excluded),
            "seen_in_training": seen,
            "caveats": caveats.sentences(found),
            "by_column": {column: groups for column in ("site", *self.by) if (groups := self._groups(column))},
        }

    def _groups(self, column: str) -> dict[str, OutlineSummary]:
        values = [group_of(column, each.case.columns.get(column, "")) for each in self.cases]
        if not 1 < len(set(values)) <= MAX_GROUPS and (column not in self.by or len(set(values)) > 1):
            return {}
        return {
            name: _summary([each for each, value in zip(self.cases, values, strict=True) if value == name])
            for name in in_order(values)
        }


def assess_outlines(
    model: Model, data: str | os.PathLike[str] | None, split: str | None = "test", by: str | Sequence[str] = ()
) -> OutlineAssessment | None:
    """None unless the model is for CT and the rows of that split have masks."""
    if data is None or (stored := model.outliner) is None or not _has_masks(Path(str(data))):
        return None
    cases, run_cases = read_cases(Path(str(data)), labelled=False), cases_of_run(model)
    split, chosen, _ = choose_split(cases, run_cases, split or "test", data)
    if not (chosen := with_masks(chosen)):
        return None
    columns = find_columns(by, chosen[0].columns)
    if model.run and (model.run / OUTLINER_IN_RUN).exists():
        run_cases = []  # the run trained a classifier, and only borrowed its outliner
    patients = {patient_key(case.patient) for case in run_cases if case.split == "train" and case.patient}
    outlined, excluded = outline_cases(Outliner(stored.onnx), chosen, stored.fingerprints(), patients)
    if not outlined:
        raise CohortError(f"No row of {data} can be used: {excluded[0].reason}")
    report_exclusions(excluded)
    known = caveats.distinct(stored.info.caveats, split_caveats(with_masks(cases)))
    return OutlineAssessment(model.info.id, stored.info.id, split, outlined, excluded, known, columns)


def outline_cases(
    outliner: Outliner, cases: Sequence[Case], seen_images: Iterable[str] = (), seen_patients: Iterable[str] = ()
) -> tuple[list[OutlinedCase], list[Exclusion]]:
    """A case that cannot be read is left out, and the others go on."""
    images, patients = set(seen_images), set(seen_patients)
    outlined: list[OutlinedCase] = []
    excluded = []
    for case, masked in read_masked_cases(cases):
        if isinstance(masked, Exclusion):
            excluded.append(masked)
            continue
        outline = outliner(masked.study.hu, masked.study.spacing)
        labels = outline.on_study_grid(outline.labels)
        seen = "patient" if case.patient and patient_key(case.patient) in patients else ""
        seen = "image" if masked.fingerprint in images else seen
        outlined.append(OutlinedCase(case, Agreement.of(masked, labels), seen, _worst_slice(masked, labels)))
        for index in _worst(outlined, WORST_KEPT + 1)[WORST_KEPT:]:
            outlined[index] = replace(outlined[index], worst_slice=None)
    return outlined, excluded


def _has_masks(data: Path) -> bool:
    """A folder of classes has none, and is not walked to find that out."""
    if table_of(data).is_dir():
        return False
    return bool(with_masks(read_cases(data, check_images=False, labelled=False)))


def _summary(cases: Sequence[OutlinedCase]) -> OutlineSummary:
    return summarize_outlines([each.agreement for each in cases], [owner(each.case) for each in cases])


def _worst(cases: Sequence[OutlinedCase], count: int = WORST_KEPT) -> list[int]:
    with_slice = (index for index, each in enumerate(cases) if each.worst_slice)
    return sorted(with_slice, key=lambda index: -cases[index].disagreement)[:count]


def _worst_slice(masked: MaskedStudy, found: NDArray[np.uint8]) -> WorstSlice:
    marked, errors = np.zeros_like(found), np.zeros(len(found))
    for mask, label in ((masked.lungs, AERATED), (masked.lesions, OPACITY)):
        if mask is not None:
            marked[mask] = label
            errors += np.count_nonzero(mask != (found >= label), (1, 2)) / (np.count_nonzero(mask) or 1)
    index = int(errors.argmax())
    return WorstSlice(
        masked.study.hu[index].copy(), marked[index].copy(), found[index].copy(), masked.study.spacing[1:]
    )
