"""A cohort that is ready to train on: prepared, split, and checked for leaks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from covid_bundle import __version__, processes
from covid_bundle.caveats import PHANTOMS, Caveat
from covid_bundle.classes import Classes, label_key
from covid_bundle.cohort.cache import Exclusion, PreparedCase, cache_folder, prepare_cases
from covid_bundle.cohort.groups import inseparable_groups
from covid_bundle.cohort.leaks import shared_patient_count, split_caveats
from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.errors import CohortError, StudyError
from covid_bundle.imaging import Preprocessing
from covid_bundle.phantoms.export import MANUFACTURER, write_phantom_cohort
from covid_bundle.settings import Settings
from covid_bundle.splits import SHARES, Split, assign_splits

logger = logging.getLogger(__name__)
MAX_LOGGED_EXCLUSIONS = 10


@dataclass(frozen=True)
class SplitCases:
    """The cases of a run, each with its split, and those that were left out."""

    cases: tuple[PreparedCase, ...]
    excluded: tuple[Exclusion, ...]

    def part(self, split: Split) -> list[PreparedCase]:
        return [each for each in self.cases if each.case.split == split]

    @property
    def caveats(self) -> list[Caveat]:
        """Those of any model that is trained on it."""
        found = split_caveats([each.case for each in self.cases])
        if any(each.scanner == MANUFACTURER for each in self.cases):
            found.append(PHANTOMS)
        return found


@dataclass(frozen=True)
class Cohort(SplitCases):
    """A classifier's."""

    classes: Classes
    preprocessing: Preprocessing


def load_cohort(
    *,
    dataset_dir: str | Path | None,
    preprocessing: Preprocessing,
    seed: int = Settings.seed,
    positive_class: str | None = None,
    allow_shared_patients: bool = False,
    cache_dir: str | Path | None = None,
    known_classes: Classes | None = None,
    outliner: Path | None = None,
) -> Cohort:
    """Read and prepare ``dataset_dir``, or phantoms without one, and make whatever part of the split it lacks.

    ``known_classes`` are those of a model that training starts from. They are kept if every label is one of them.
    ``outliner`` is the ONNX file of the network that finds the lungs; by default the shipped model's.
    """
    data = Path(dataset_dir) if dataset_dir else _default_phantoms(cache_dir)
    cases = read_cases(data)
    _require_classes(data, "training", [case for case in cases if case.split in ("train", None)])
    known = {label_key(name): name for name in known_classes.names} if known_classes else {}
    if known_classes and all(label_key(case.label) in known for case in cases):
        cases = [replace(case, label=known[label_key(case.label)]) for case in cases]
        classes = Classes.of(known_classes.names, positive_class or known_classes.positive)
    else:
        classes = Classes.of((case.label for case in cases), positive_class)
    if not allow_shared_patients:
        refuse_shared_patients(data, cases)
    prepared, excluded = prepare_cases(cases, preprocessing, cache_dir, outliner)
    if not prepared:
        raise CohortError(f"No image of {data} can be used: {excluded[0].reason}")
    prepared = complete_split(prepared, seed)
    if not allow_shared_patients:
        prepared, copies = without_copies_of_held_out(prepared)
        excluded += copies
    report_exclusions(excluded)
    cohort = Cohort(tuple(prepared), tuple(excluded), classes, preprocessing)
    _require_classes(data, "training", [each.case for each in cohort.part("train")])
    _require_classes(data, "validation", [each.case for each in cohort.part("val")])
    if untrained := {case.label for case in cases} - {each.case.label for each in cohort.part("train")}:
        raise CohortError(f"{data} has no training case with the label {min(untrained)!r}.")
    return cohort


def refuse_shared_patients(data: Path, cases: Sequence[Case]) -> None:
    if shared := shared_patient_count(cases):
        raise CohortError(
            f"{data} has {shared} patients in more than one split, which makes a model look better than it is; "
            "split by patient, or pass allow_shared_patients."
        )


def report_exclusions(excluded: Sequence[Exclusion]) -> None:
    for exclusion in excluded[:MAX_LOGGED_EXCLUSIONS]:
        logger.warning("Left out: %s", exclusion.reason)
    if len(excluded) > MAX_LOGGED_EXCLUSIONS:
        logger.warning("Left out %d cases in all.", len(excluded))


def _default_phantoms(cache_dir: str | Path | None) -> Path:
    folder = cache_folder(cache_dir) / f"phantoms-{__version__}"
    if processes.local_rank() == 0 and not folder.exists():
        write_phantom_cohort(folder)
    processes.wait_for_all()
    return folder


def _require_classes(data: Path, part: str, cases: Sequence[Case]) -> None:
    labels = sorted({case.label for case in cases})
    if len(labels) < 2:
        found = f"only one class, {labels[0]!r}" if labels else "no cases"
        raise CohortError(f"The {part} set of {data} has {found}; it needs at least two classes.")


def complete_split(
    prepared: Sequence[PreparedCase], seed: int, stratum: Callable[[Case], str] = attrgetter("label")
) -> list[PreparedCase]:
    """Split cases that have no split, or take a validation set from a training set that comes without one."""
    stated = {each.case.split for each in prepared}
    if "val" in stated:
        return list(prepared)
    shares = SHARES.copy()
    if stated != {None}:
        del shares["test"]
    free = [each for each in prepared if each.case.split != "test"]
    splits = assign_splits([stratum(each.case) for each in free], inseparable_groups(free), seed, shares)
    placed = [replace(each, case=replace(each.case, split=split)) for each, split in zip(free, splits, strict=True)]
    return placed + [each for each in prepared if each.case.split == "test"]


def without_copies_of_held_out(prepared: list[PreparedCase]) -> tuple[list[PreparedCase], list[Exclusion]]:
    held_out = {each.fingerprint: each.case for each in prepared if each.case.split != "train"}
    kept, copies = [], []
    for each in prepared:
        if each.case.split == "train" and (twin := held_out.get(each.fingerprint)):
            copies.append(
                Exclusion(each.case, StudyError(each.case.image, "are copies, and the second is held out", twin.image))
            )
        else:
            kept.append(each)
    return kept, copies
