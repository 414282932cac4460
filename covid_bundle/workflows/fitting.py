"""What every training workflow does between building its parts and exporting them."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from monai.engines import SupervisedEvaluator, SupervisedTrainer

from covid_bundle import processes
from covid_bundle.caveats import Caveat
from covid_bundle.cohort.cohort import SplitCases
from covid_bundle.errors import SettingError
from covid_bundle.inference.model import StoredOutliner
from covid_bundle.settings import Settings
from covid_bundle.training import Checkpoints
from covid_bundle.training.average import WeightAverage
from covid_bundle.weights import load_weights, unwrapped
from covid_bundle.workflows.overlays import overlay_of

logger = logging.getLogger(__name__)


def fit(
    trainer: SupervisedTrainer,
    evaluator: SupervisedEvaluator,
    checkpoints: Checkpoints,
    *,
    cohort: SplitCases,
    settings: Settings,
    config: dict[str, Any],
    caveats: Sequence[Caveat],
    outliner: StoredOutliner | None = None,
) -> None:
    """Record the run, and train from wherever it is. The network ends with its best weights, just validated.

    Args:
        outliner: the one that prepared a classifier's slices.
    """
    run, network = checkpoints.run, unwrapped(trainer.network)
    if processes.count() > 1 and network is trainer.network:
        raise SettingError("Several processes train together only with multi_gpu_train.json after train.json.")
    if settings.weight_average:
        checkpoints.also_saved["average"] = average = WeightAverage(network, settings.weight_average)
        average.attach(trainer)
    epochs_left = checkpoints.restore(trainer)
    run.start(settings, cohort, config | asdict(settings), overlay_of(config), outliner)
    logger.info("Training for %d epochs on %s, into %s", trainer.state.max_epochs, trainer.state.device, run.path)
    for caveat in caveats:
        logger.warning(caveat.text)
    if epochs_left:
        trainer.run()
    processes.wait_for_all()
    load_weights(network, run.best_checkpoint)
    evaluator.run()
