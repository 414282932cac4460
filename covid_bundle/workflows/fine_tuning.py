"""Starting a run from a model that has been trained before."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from covid_bundle.classes import Classes
from covid_bundle.errors import SettingError
from covid_bundle.formats import WEIGHTS
from covid_bundle.inference.model import Model, ModelInfo, StoredOutliner, load_model
from covid_bundle.inference.record import OutlinerInfo
from covid_bundle.networks import SliceClassifier
from covid_bundle.settings import INHERITED, Settings
from covid_bundle.training import RunFolder
from covid_bundle.weights import load_state, read_checkpoint


def initial_classes(initial_model: str | Path | None) -> Classes | None:
    return load_model(str(initial_model)).info.classes if initial_model else None


def outliner_in_force(settings: Settings, run: RunFolder | None = None) -> StoredOutliner | None:
    """A resumed run's own; else that of the model in ``outliner`` or ``initial_model``; else the shipped one."""
    if settings.modality != "ct":
        return None
    if run and (own := run.outliner):
        return own
    if settings.outliner and not load_model(settings.outliner).outliner:
        raise SettingError(f"{settings.outliner} is for radiographs, and has no outliner.")
    return load_model(settings.outliner or settings.initial_model).outliner or load_model().outliner


def inherited_settings(model: Model) -> dict[str, Any]:
    return model.info.training.settings.of_scope(INHERITED) | {"pretrained": False}


def with_inherited_card(settings: Settings, model: ModelInfo | OutlinerInfo) -> Settings:
    """The terms of a model's weights pass on, and its failures may."""
    card = settings.model_card
    if model.card.terms not in card.terms:
        card = replace(card, terms=f"{card.terms} It was trained on from the model {model.id}. {model.card.terms}")
    failures = [f"Of the model {model.id}, which it started from: {each}" for each in model.card.known_failures]
    card = replace(card, known_failures=tuple(dict.fromkeys([*card.known_failures, *failures])))
    return replace(settings, model_card=card)


def start_from(model: Model, network: nn.Module, classes: Classes) -> None:
    """Take the model's weights. For other classes than its own, the last layer stays untrained."""
    if model.info.own_network is not None and isinstance(network, SliceClassifier):
        raise SettingError(f"{model.root} has a network of its own; add the recipe that defines its network_def.")
    state = read_checkpoint(model.file(WEIGHTS))
    if classes.names != model.info.classes.names:
        fresh = network.state_dict()
        last_layer = next(name for name, _ in reversed(list(network.named_parameters()))).rpartition(".")[0]
        state |= {name: value for name, value in fresh.items() if name.rpartition(".")[0] == last_layer}
    load_state(network, state, model.file(WEIGHTS))


def outliner_onnx(settings: Settings, run: RunFolder | None = None) -> Path | None:
    outliner = outliner_in_force(settings, run)
    return outliner.onnx if outliner else None
