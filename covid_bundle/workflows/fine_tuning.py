"""Starting a run from a model that has been trained before."""

from pathlib import Path
from typing import Any

from torch import nn

from covid_bundle.classes import Classes
from covid_bundle.inference.model import WEIGHTS, Model, load_model
from covid_bundle.training.run import IMPLIED_SETTINGS
from covid_bundle.weights import build_network, load_state, load_weights

# What the weights only make sense with.
INHERITED = (
    *("modality", "image_size", "window_level", "window_width", "crop_to_lungs", "slice_gap_mm", "top_fraction"),
    *("network_name", "network_arguments"),
)


def initial_classes(initial_model: str | Path | None) -> Classes | None:
    return load_model(initial_model).info.classes if initial_model else None


def inherited_settings(model: Model) -> dict[str, Any]:
    own = IMPLIED_SETTINGS | model.info.training["settings"]
    return {name: own[name] for name in INHERITED} | {"pretrained": False}


def start_from(model: Model, network: nn.Module, classes: Classes) -> None:
    """Take the model's weights. For other classes than its own, the last layer stays untrained."""
    state = load_weights(build_network(model.info), model.file(WEIGHTS)).state_dict()
    if classes.names != model.info.classes.names:
        fresh = network.state_dict()
        last_layer = next(name for name, _ in reversed(list(network.named_parameters()))).rpartition(".")[0]
        state |= {name: value for name, value in fresh.items() if name.rpartition(".")[0] == last_layer}
    load_state(network, state, model.file(WEIGHTS))
