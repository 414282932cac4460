"""Which of a table's cases a model has met before. A bundle holds no patient id, only hashes of prepared images."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from covid_bundle.cohort.cache import PreparedCase, prepare_cases
from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.formats import SPLIT_OF_RUN
from covid_bundle.inference.model import Model

FIRST_LOOK = 8  # cases; it spares preparing a whole cohort to find that a model was trained on it

Exposure = dict[Path, str]  # for the file of each case that was met, how we know: by its image or its patient


def cases_of_run(model: Model) -> list[Case]:
    """With the split that the run gave them. A bundle has none."""
    return read_cases(model.run / SPLIT_OF_RUN, check_images=False, labelled=False) if model.run else []


def exposure(
    model: Model,
    prepared: Sequence[PreparedCase],
    others: Sequence[Case],
    run_cases: Sequence[Case],
    cache_dir: str | Path | None,
) -> tuple[Exposure, Exposure]:
    """In training, and in ``calibrate``. A patient was met if any of her rows was, among the ``others`` too."""
    patients = _patients(each.case for each in prepared)
    related = [case for case in others if _patients([case]) & patients]
    everything = [*prepared, *_prepared(model, related, cache_dir)]

    def met(fingerprints: frozenset[str], known: Iterable[Case]) -> Exposure:
        theirs = _patients([*known, *(each.case for each in everything if each.fingerprint in fingerprints)])
        by_patient = {each.file: "patient" for each in prepared if _patients([each.case]) & theirs}
        return by_patient | {each.file: "image" for each in prepared if each.fingerprint in fingerprints}

    trained = (case for case in run_cases if case.split == "train")
    return met(model.fingerprints(), trained), met(model.calibration_fingerprints(), ())


def has_seen_any(model: Model, cases: Sequence[Case], cache_dir: str | Path | None) -> bool:
    if {case.identity for case in cases_of_run(model)} & {case.identity for case in cases}:
        return True
    fingerprints = model.fingerprints() | model.calibration_fingerprints()
    looks = cases[:: -(-len(cases) // FIRST_LOOK)], cases
    return any(each.fingerprint in fingerprints for look in looks for each in _prepared(model, look, cache_dir))


def _prepared(model: Model, cases: Sequence[Case], cache_dir: str | Path | None) -> list[PreparedCase]:
    return prepare_cases(cases, model.info.preprocessing, cache_dir, model.outliner_onnx)[0]


def _patients(cases: Iterable[Case]) -> set[str]:
    return {patient_key(case.patient) for case in cases if case.patient}
