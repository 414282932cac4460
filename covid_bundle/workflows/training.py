"""The training workflow: try the network, record the run, train, fit the decision, export."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from monai.engines import SupervisedEvaluator, SupervisedTrainer
from torch import nn

from covid_bundle import processes
from covid_bundle.caveats import UNCHECKED_PICTURES, Caveat, distinct
from covid_bundle.cohort.cohort import Cohort
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.calibration import fit_decisions
from covid_bundle.evaluation.scoring import score_rows
from covid_bundle.evaluation.subset import Subset
from covid_bundle.export import write_bundle
from covid_bundle.export.trial import try_network
from covid_bundle.inference.model import ModelInfo, load_model
from covid_bundle.inference.record import TrainingRecord
from covid_bundle.networks import NETWORKS, SliceClassifier
from covid_bundle.reports.model_card import with_results
from covid_bundle.settings import Settings
from covid_bundle.splits import SHARES
from covid_bundle.training import Checkpoints, History, RunFolder, Validation
from covid_bundle.weights import joint_id, plain_copy, unwrapped, weights_id
from covid_bundle.workflows import format_1
from covid_bundle.workflows.fine_tuning import outliner_in_force, start_from, with_inherited_card
from covid_bundle.workflows.fitting import fit
from covid_bundle.workflows.overlays import own_network

logger = logging.getLogger(__name__)


def train(
    *,
    run: RunFolder,
    cohort: Cohort,
    trainer: SupervisedTrainer,
    evaluator: SupervisedEvaluator,
    checkpoints: Checkpoints,
    settings: Settings | None = None,
    config: dict[str, Any] | None = None,
) -> Path:
    """Returns the exported bundle.

    Args:
        settings: those that the parts were built with. Only a config of format 1 leaves them out.
        config: the config that built the parts, if one did, for the run's record.
    """
    settings = replace(settings or format_1.stated_settings(), **asdict(cohort.preprocessing))
    config, network = config or {}, unwrapped(trainer.network)
    registered = _is_registered(network, settings)
    is_tested = registered and settings.network_name in NETWORKS
    try_network(network, cohort.preprocessing, len(cohort.classes), exported=not is_tested)

    seen, caveats = {each.fingerprint for each in cohort.part("train")}, distinct(cohort.caveats)
    if settings.initial_model:
        initial = load_model(settings.initial_model)
        start_from(initial, network, cohort.classes)
        seen |= initial.fingerprints()
        caveats = distinct(caveats, initial.info.caveats)
        settings = with_inherited_card(settings, initial.info)

    outliner = outliner_in_force(settings, run)
    fit(
        trainer,
        evaluator,
        checkpoints,
        cohort=cohort,
        settings=settings,
        config=config,
        caveats=caveats,
        outliner=outliner,
    )
    if processes.is_first():
        validation = checkpoints.history.validation
        assert isinstance(validation, Validation)
        info = _describe(network, cohort, checkpoints.history, validation, settings, caveats)
        if outliner:
            info = replace(info, id=joint_id(info.id, outliner.info.id))
        if not registered:
            definition = own_network(config, settings, len(cohort.classes))
            info = replace(info, network=type(network).__name__, network_arguments={}, own_network=definition)
        info = _with_validation_results(info, validation)
        write_bundle(info, plain_copy(network), seen, run.bundle, outliner)
        best = info.training.best
        logger.info("Kept epoch %d, with a validation AUC of %.4f, as %s", best["epoch"], best["val_auc"], run.bundle)
    processes.wait_for_all()
    return run.bundle


def _is_registered(network: nn.Module, settings: Settings) -> bool:
    """Whether the settings alone are enough to build it again."""
    named = settings.network_name, settings.network_arguments, settings.image_size
    return type(network) is SliceClassifier and network.built_from == named


def _with_validation_results(info: ModelInfo, validation: Validation) -> ModelInfo:
    if not score_rows(validation.data, validation.probabilities(), info.pooling, info):
        return info
    subset = Subset("val", list(validation.data), [], {}, [], info.classes)
    return with_results(info, Assessment(info, subset, validation.probabilities()).report)


def _describe(
    network: nn.Module,
    cohort: Cohort,
    history: History,
    validation: Validation,
    settings: Settings,
    caveats: tuple[Caveat, ...],
) -> ModelInfo:
    """``network`` has its best weights, and has just been validated with them."""
    image_decision, study_decision = fit_decisions(
        validation.rows(), validation.pooling, settings.modality, settings.target_sensitivity
    )
    record = TrainingRecord(
        settings=settings,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        cases={split: dict(Counter(each.case.label for each in cohort.part(split))) for split in SHARES},
        best=history.kept,
        epochs=history.epochs,
    )
    checks_pictures = _pictures_pass_the_check(cohort)
    return ModelInfo(
        id=weights_id(network),
        network=settings.network_name,
        network_arguments=settings.network_arguments,
        own_network=None,
        preprocessing=cohort.preprocessing,
        classes=cohort.classes,
        top_fraction=validation.pooling.top_fraction,
        image_decision=image_decision,
        study_decision=study_decision,
        caveats=caveats if checks_pictures else distinct(caveats, [UNCHECKED_PICTURES]),
        training=record,
        checks_pictures=checks_pictures,
    )


def _pictures_pass_the_check(cohort: Cohort) -> bool:
    """Those of lungs that were cut out of their chests do not, and their model must still score their like."""
    with_lung = (each for each in cohort.part("train") if each.case.label != cohort.classes.uninformative)
    passed = [each.shown == "chest" for each in with_lung if each.kind != "ct"]
    return 2 * sum(passed) >= len(passed)
