"""The training workflow: record the run, train, fit the decision, export."""

import hashlib
import json
import logging
from collections import Counter
from pathlib import Path
from typing import Any

from monai.engines import SupervisedEvaluator, SupervisedTrainer
from torch import nn

from covid_bundle import processes
from covid_bundle.cohort.cohort import Cohort
from covid_bundle.cohort.phantom_cohort import MANUFACTURER
from covid_bundle.cohort.splits import SHARES
from covid_bundle.errors import SettingError
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.calibration import fit_decisions
from covid_bundle.evaluation.subset import Subset
from covid_bundle.export import write_bundle
from covid_bundle.inference.model import ModelInfo, load_model
from covid_bundle.reports.model_card import with_results
from covid_bundle.training import Checkpoints, History, RunFolder, Validation, load_weights
from covid_bundle.weights import unwrapped
from covid_bundle.workflows.context import running_parser
from covid_bundle.workflows.fine_tuning import start_from
from covid_bundle.workflows.settings import Settings, running_settings

logger = logging.getLogger(__name__)
PHANTOM_CAVEAT = "The model was trained on phantoms, and says nothing about patients."


def train(
    *,
    run: RunFolder,
    cohort: Cohort,
    trainer: SupervisedTrainer,
    evaluator: SupervisedEvaluator,
    checkpoints: Checkpoints,
) -> Path:
    """Returns the exported bundle."""
    settings, network = running_settings(), unwrapped(trainer.network)
    if processes.count() > 1 and network is trainer.network:
        raise SettingError("Several processes train together only with multi_gpu_train.json after train.json.")
    seen = {each.fingerprint for each in cohort.part("train")}
    caveats = cohort.caveats + [PHANTOM_CAVEAT] * any(each.scanner == MANUFACTURER for each in cohort.cases)
    if (outputs := running_parser().get_parsed_content("num_classes")) != len(cohort.classes):
        raise SettingError(f"num_classes is {outputs}, and the data has {len(cohort.classes)}; set it to that.")
    if settings.initial_model:
        initial = load_model(settings.initial_model)
        start_from(initial, network, cohort.classes)
        seen |= initial.fingerprints()
        caveats += [caveat for caveat in initial.info.caveats if caveat not in caveats]
        if (terms := initial.info.card.get("terms", "")) not in settings.model_card.terms:
            settings.model_card.terms += f" It was trained on from the model {initial.info.id}. {terms}"

    epochs_left = checkpoints.restore(trainer)
    run.start(_resolved_config(run), settings.portable(), cohort)
    logger.info("Training for %d epochs on %s, into %s", trainer.state.max_epochs, trainer.state.device, run.path)
    for caveat in caveats:
        logger.warning(caveat)
    if epochs_left:
        trainer.run()

    processes.wait_for_all()
    load_weights(network, run.best_checkpoint)
    evaluator.run()
    if processes.is_first():
        info = _describe(network, cohort, checkpoints.history, settings, caveats)
        write_bundle(
            _with_validation_results(info, checkpoints.history.validation), run.best_checkpoint, seen, run.bundle
        )
        best = info.training["best"]
        logger.info("Kept epoch %d, with a validation AUC of %.4f, as %s", best["epoch"], best["val_auc"], run.bundle)
    processes.wait_for_all()
    return run.bundle


def _with_validation_results(info: ModelInfo, validation: Validation) -> ModelInfo:
    if not validation.rows():
        return info
    subset = Subset("val", list(validation.data), [], {}, [], info.classes)
    return with_results(info, Assessment(info, subset, validation.probabilities()).report)


def _resolved_config(run: RunFolder) -> dict[str, Any]:
    parser = running_parser()
    config = {key: value for key, value in parser.get().items() if key != parser.meta_key}
    return dict(json.loads(json.dumps(config | {"output_dir": run.path.absolute()}, default=str)))


def _describe(
    network: nn.Module, cohort: Cohort, history: History, settings: Settings, caveats: list[str]
) -> ModelInfo:
    """``network`` has its best weights, and has just been validated with them."""
    validation = history.validation
    image_decision, study_decision = fit_decisions(
        validation.rows(), validation.pooling, settings.modality, settings.target_sensitivity
    )
    return ModelInfo(
        id=_weights_id(network),
        network=settings.network_name,
        network_arguments=settings.network_arguments,
        preprocessing=cohort.preprocessing,
        classes=cohort.classes,
        top_fraction=validation.pooling.top_fraction,
        image_decision=image_decision,
        study_decision=study_decision,
        caveats=tuple(caveats),
        training={
            "settings": settings.portable(),
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "cases": {split: dict(Counter(each.case.label for each in cohort.part(split))) for split in SHARES},
            # With a val_interval above the number of epochs, none was validated until now.
            "best": history.best or history.epochs[-1] | validation.metrics_of(1),
            "epochs": history.epochs,
        },
    )


def _weights_id(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:12]
