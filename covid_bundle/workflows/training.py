"""The training workflow: record the run, train, fit the decision, export."""

import hashlib
import json
import logging
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from monai.engines import SupervisedEvaluator, SupervisedTrainer
from pydantic import Field, InstanceOf, validate_call

from covid_bundle.cohort.cohort import Cohort
from covid_bundle.cohort.phantom_cohort import MANUFACTURER
from covid_bundle.cohort.splits import SHARES
from covid_bundle.errors import SettingError
from covid_bundle.evaluation.calibration import fit_decisions
from covid_bundle.export import write_bundle
from covid_bundle.inference.model import WEIGHTS, ModelInfo, load_model
from covid_bundle.training import Checkpoints, RunFolder, load_weights
from covid_bundle.training.weights import read_checkpoint
from covid_bundle.workflows.context import running_config
from covid_bundle.workflows.settings import portable_settings

logger = logging.getLogger(__name__)
PHANTOM_CAVEAT = "The model was trained on phantoms, and says nothing about patients."


@validate_call
def train(
    *,
    run: InstanceOf[RunFolder],
    cohort: InstanceOf[Cohort],
    trainer: InstanceOf[SupervisedTrainer],
    evaluator: InstanceOf[SupervisedEvaluator],
    checkpoints: InstanceOf[Checkpoints],
    epochs: Annotated[int, Field(gt=0)],
    initial_model: Path | None = None,
    target_sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None,
) -> Path:
    """Returns the exported bundle."""
    config = json.loads(json.dumps(running_config(), default=str))
    for key in ("dataset_dir", "cache_dir"):
        config[key] = config[key] and os.path.abspath(config[key])
    config["output_dir"] = os.path.abspath(run.path)
    settings = portable_settings(config)
    seen = {each.fingerprint for each in cohort.part("train")}
    caveats = cohort.caveats + [PHANTOM_CAVEAT] * any(each.scanner == MANUFACTURER for each in cohort.cases)
    if initial_model is not None:
        initial = load_model(initial_model)
        if initial.info.classes.names != cohort.classes.names:
            raise SettingError(
                f"{initial_model} has the classes {', '.join(initial.info.classes.names)}; the data has others."
            )
        load_weights(trainer.network, initial.file(WEIGHTS))
        seen |= initial.fingerprints()
        caveats += [caveat for caveat in initial.info.caveats if caveat not in caveats]

    epochs_left = checkpoints.restore(trainer)
    run.start(config, settings, cohort)
    logger.info("Training for %d epochs on %s, into %s", epochs, trainer.state.device, run.path)
    for caveat in caveats:
        logger.warning(caveat)
    if epochs_left:
        trainer.run()

    load_weights(trainer.network, run.best_checkpoint)
    evaluator.run()
    validation = checkpoints.history.validation
    modality = cohort.preprocessing.modality
    image_decision, study_decision = fit_decisions(validation.rows(), validation.pooling, modality, target_sensitivity)
    best = checkpoints.history.best or checkpoints.history.epochs[-1] | validation.metrics_of(1)
    info = ModelInfo(
        id=_weights_id(run.best_checkpoint),
        network=settings["network_name"],
        network_arguments=settings["network_arguments"],
        preprocessing=cohort.preprocessing,
        classes=cohort.classes,
        top_fraction=validation.pooling.top_fraction,
        image_decision=image_decision,
        study_decision=study_decision,
        caveats=tuple(caveats),
        training={
            "settings": settings,
            "parameters": sum(parameter.numel() for parameter in trainer.network.parameters()),
            "cases": _case_counts(cohort),
            "best": best,
            "epochs": checkpoints.history.epochs,
        },
    )
    write_bundle(info, run.best_checkpoint, seen, run.bundle)
    logger.info("Kept epoch %d, with a validation AUC of %.4f, as %s", best["epoch"], best["val_auc"], run.bundle)
    return run.bundle


def _case_counts(cohort: Cohort) -> dict[str, Any]:
    return {split: dict(Counter(each.case.label for each in cohort.part(split))) for split in SHARES}


def _weights_id(checkpoint: Path) -> str:
    digest = hashlib.sha256()
    for tensor in read_checkpoint(checkpoint).values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()[:12]
