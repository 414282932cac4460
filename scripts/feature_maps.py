"""What each stage of WCNN4 passes on, to compare ways of pooling."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from covid_bundle.imaging import find_scan, prepare
from covid_bundle.inference import Model
from covid_bundle.output import atomic
from covid_bundle.training.data import to_unit_range
from covid_bundle.weights import load_network


def draw_pooling_maps(models: Mapping[str, Model], picture: Path, output: Path) -> None:
    """A row for each WCNN4: the picture, then the mean activation after each stage's pooling."""
    rows = {name: _pooled_maps(model, picture) for name, model in models.items()}
    columns = len(next(iter(rows.values())))
    figure = Figure((2 * columns, 2.1 * len(rows)), layout="constrained")
    for axes_row, (name, maps) in zip(figure.subplots(len(rows), columns, squeeze=False), rows.items(), strict=True):
        for stage, (axes, activation) in enumerate(zip(axes_row, maps, strict=True)):
            axes.imshow(activation, cmap="magma" if stage else "gray")
            axes.set(title=f"stage {stage}" if stage else name, xticks=[], yticks=[])
    with atomic(output) as draft:
        figure.savefig(draft, dpi=120)


@torch.no_grad()
def _pooled_maps(model: Model, picture: Path) -> list[NDArray[np.generic]]:
    settings = model.info.preprocessing
    image = prepare(find_scan(picture), settings, settings.modality).images[0]
    network = load_network(model)
    maps: list[NDArray[np.generic]] = [image]
    for name, module in network.named_modules():
        if name.endswith(".pool"):
            module.register_forward_hook(lambda _module, _inputs, pooled: maps.append(pooled[0].mean(0).numpy()))
    network(to_unit_range(torch.from_numpy(image)[None, None], None))
    return maps
