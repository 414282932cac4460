"""The workflow that trains an outliner, and exports it with a classifier that is already trained."""

import logging
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from monai.engines import SupervisedEvaluator, SupervisedTrainer
from torch import nn

from covid_bundle import processes
from covid_bundle.caveats import OTHER_OUTLINER, Caveat, distinct
from covid_bundle.cohort.cohort import SplitCases
from covid_bundle.cohort.masks import mask_kind
from covid_bundle.errors import SettingError
from covid_bundle.export import write_bundle
from covid_bundle.export.outliner import write_outliner
from covid_bundle.inference.model import Model, StoredOutliner, load_model
from covid_bundle.inference.record import OutlinerInfo, TrainingRecord
from covid_bundle.settings import Settings
from covid_bundle.splits import SHARES
from covid_bundle.training import Checkpoints, RunFolder
from covid_bundle.weights import joint_id, load_network, load_weights, plain_copy, unwrapped, weights_id
from covid_bundle.workflows.fine_tuning import outliner_in_force, with_inherited_card
from covid_bundle.workflows.fitting import fit

logger = logging.getLogger(__name__)


def train_outliner(
    *,
    run: RunFolder,
    cohort: SplitCases,
    trainer: SupervisedTrainer,
    evaluator: SupervisedEvaluator,
    checkpoints: Checkpoints,
    settings: Settings,
    config: dict[str, Any] | None = None,
) -> Path:
    """Returns the exported bundle: the initial model, or else the shipped one, with the new outliner.

    Args:
        settings: those that the parts were built with.
        config: the config that built the parts, if one did, for the run's record.
    """
    config, network = config or {}, unwrapped(trainer.network)
    model = load_model(settings.initial_model)
    if model.info.preprocessing.modality != "ct" or settings.modality != "ct":
        raise SettingError("Only a CT model has an outliner, and this one is for radiographs.")

    seen, caveats = {each.fingerprint for each in cohort.part("train")}, distinct(cohort.caveats)
    if settings.starts_trained and (initial := outliner_in_force(settings)):
        load_weights(network, initial.weights)
        seen |= initial.fingerprints()
        caveats = distinct(caveats, initial.info.caveats)
        settings = with_inherited_card(settings, initial.info)

    fit(trainer, evaluator, checkpoints, cohort=cohort, settings=settings, config=config, caveats=caveats)
    if processes.is_first():
        outliner = _describe(network, cohort, checkpoints, settings, caveats)
        _export(model, outliner, plain_copy(network), seen, run.bundle)
        logger.info("Kept epoch %d as %s", outliner.training.best["epoch"], run.bundle)
    processes.wait_for_all()
    return run.bundle


def _describe(
    network: nn.Module, cohort: SplitCases, checkpoints: Checkpoints, settings: Settings, caveats: tuple[Caveat, ...]
) -> OutlinerInfo:
    record = TrainingRecord(
        settings=settings,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        cases={split: dict(Counter(mask_kind(each.case) for each in cohort.part(split))) for split in SHARES},
        best=checkpoints.history.kept,
        epochs=checkpoints.history.epochs,
    )
    return OutlinerInfo(weights_id(network), caveats, record)


def _export(model: Model, outliner: OutlinerInfo, network: nn.Module, seen: set[str], output: Path) -> None:
    classifier, caveats = load_network(model), distinct(model.info.caveats, outliner.caveats, [OTHER_OUTLINER])
    info = replace(model.info, id=joint_id(model.info.id, outliner.id), caveats=caveats)
    with tempfile.TemporaryDirectory() as folder:
        write_outliner(network, outliner.training.settings.image_size, seen, Path(folder))
        stored = StoredOutliner(Path(folder), outliner)
        write_bundle(info, classifier, model.fingerprints(), output, stored, model.calibration_fingerprints())
