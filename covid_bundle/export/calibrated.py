"""A model with its calibration and threshold fitted anew to a site's own cohort, and its weights as they were."""

import shutil
from dataclasses import replace
from pathlib import Path

from covid_bundle import caveats, formats
from covid_bundle.caveats import OTHER_OUTLINER, Caveat
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.evaluation.assessment import Assessment, score_slices
from covid_bundle.evaluation.calibration import MIN_GROUPS_PER_CLASS, fit_against_rest, whole_studies
from covid_bundle.evaluation.scoring import CaseScore
from covid_bundle.evaluation.subset import Subset, load_subset
from covid_bundle.export.bundle import write_description
from covid_bundle.export.tracing import replace_metadata
from covid_bundle.inference import Model, ModelInfo, Predictor
from covid_bundle.output import atomic, require_unused, write_lines
from covid_bundle.phantoms.export import MANUFACTURER
from covid_bundle.reports.model_card import with_results
from covid_bundle.weights import joint_id


def calibrate(
    model: Model, data: Path, output: Path, split: str = "val", target_sensitivity: float | None = None
) -> tuple[Assessment, Assessment]:
    """Write the bundle. Returns how the model did on those cases before, and how it does now."""
    require_unused(output)
    if target_sensitivity is not None and not 0 < target_sensitivity <= 1:
        raise SettingError(f"The target sensitivity must be above 0 and at most 1, not {target_sensitivity}.")
    subset = load_subset(model, data, split)
    before = Assessment(model.info, subset, score_slices(Predictor(model), subset))
    studies = whole_studies(before.rows, model.info.pooling, model.info.preprocessing.modality)
    info = _calibrated(model, studies, subset, data, target_sensitivity)
    used = [each for study in studies for each in study.cases]
    after = replace(before, info=info, subset=replace(subset, calibrated_on={each.file: "image" for each in used}))
    _write(model, with_results(info, after.report), [each.fingerprint for each in used], output)
    return before, after


def _calibrated(
    model: Model, studies: list[CaseScore], subset: Subset, data: Path, target_sensitivity: float | None
) -> ModelInfo:
    info, classes = model.info, model.info.classes
    positives = sum(classes.names[study.truth] == classes.positive for study in studies)
    counts = {"positive": positives, "other": len(studies) - positives}
    if min(counts.values()) < MIN_GROUPS_PER_CLASS:
        raise CohortError(
            f"The split {subset.split} of {data} has {positives} positive and {counts['other']} other whole studies, "
            f"or patients with pictures; calibration needs at least {MIN_GROUPS_PER_CLASS} of each."
        )
    decision = fit_against_rest(studies, classes, target_sensitivity)
    settings = replace(info.training.settings, target_sensitivity=target_sensitivity)
    return replace(
        info,
        id=joint_id(info.id, repr(decision)),
        study_decision=decision,
        calibrated_on=counts,
        caveats=_caveats(info, studies, subset),
        training=replace(info.training, settings=settings, results={}),  # they held for the former threshold
        outliner=model.outliner.info if model.outliner else None,
    )


def _caveats(info: ModelInfo, studies: list[CaseScore], subset: Subset) -> tuple[Caveat, ...]:
    kept = [each for each in info.caveats if each != OTHER_OUTLINER and each.kind != caveats.Kind.USED_FOR_CALIBRATION]
    if any(study.first.scanner == MANUFACTURER for study in studies):
        kept.append(caveats.CALIBRATED_ON_PHANTOMS)
    if any(subset.seen_as(study.first) for study in studies):
        kept.append(caveats.CALIBRATED_ON_TRAINING_CASES)
    return tuple(kept)


def _write(model: Model, info: ModelInfo, fingerprints: list[str], output: Path) -> None:
    with atomic(output) as root:
        (root / formats.WEIGHTS).parent.mkdir(parents=True)
        for name in formats.MODEL_FILES:
            if name != formats.METADATA and (model.root / name).exists():
                shutil.copyfile(model.root / name, root / name)
        if model.outliner:
            model.outliner.copy_to(root)
        write_lines(root / formats.CALIBRATION_FINGERPRINTS, fingerprints)
        replace_metadata(root / formats.TORCHSCRIPT, write_description(info, root))
