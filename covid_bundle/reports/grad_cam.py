"""Grad-CAM (Selvaraju et al. 2017) for the evidence that a slice is abnormal."""

import threading
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from covid_bundle.inference.model import Model
from covid_bundle.weights import load_network, place_network

BATCH_SIZE = 8
FEWEST_CELLS = 1 / 12  # for each pixel of the image's side; a network's last maps are too coarse to place a lesion


class GradCam:
    """Maps (slices, size, size) grey images to heat of that shape, whose peak is the slice's chance of being abnormal.

    So a slice that the network finds clear stays cold, where MONAI's GradCAM would stretch its noise to the full range.
    """

    def __init__(self, model: Model) -> None:
        classes = model.info.classes
        findings = [name for name in classes.names if name not in (classes.normal, classes.uninformative)]
        abnormal = findings if classes.normal else [classes.positive]
        self._abnormal = [classes.index(name) for name in abnormal]
        self._others = [classes.index(name) for name in set(classes.names) - {*abnormal, classes.uninformative}]
        network = load_network(model)
        self._network = place_network(network, "cpu").eval().requires_grad_(False)
        self._strided = any(isinstance(each, nn.Conv2d) and each.stride[0] > 1 for each in network.modules())
        self._mirrored = model.info.preprocessing.modality == "ct"
        self._lock = threading.Lock()
        _explained_layer(self._network, model.info.preprocessing.image_size).register_forward_hook(self._keep)

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._lock, torch.enable_grad():
            batches = (torch.from_numpy(images)[:, None] / 255).split(BATCH_SIZE)
            return torch.cat([self._heat(batch) for batch in batches]).numpy()

    def _keep(self, _layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
        self._maps = output.detach().requires_grad_()
        return self._maps.clone()  # the next layer may work in place

    def _heat(self, batch: Tensor) -> Tensor:
        heat, chance = self._evidence(batch)
        if self._mirrored:  # nothing in training ties a cell to its place, and a lean to one side cancels this way
            heat += self._evidence(batch.flip(3))[0].flip(2)
        return _peak_at_one(heat) * chance

    def _evidence(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        logits = self._network(batch)
        log_odds = logits[:, self._abnormal].logsumexp(1) - logits[:, self._others].logsumexp(1)
        (gradient,) = torch.autograd.grad(log_odds.sum(), self._maps)
        with torch.no_grad():
            cells = (gradient.sum((2, 3), keepdim=True) * self._maps).sum(1, keepdim=True)
            heat = self._enlarge(cells, batch.shape[2])[:, 0]
            # Against the slice's own background, which a bias in the head may put anywhere.
            heat = (heat - heat.flatten(1).median(1).values[:, None, None]).relu()
            chance = log_odds.sigmoid()[:, None, None]
            return _peak_at_one(heat) * chance, chance

    def _enlarge(self, maps: Tensor, size: int) -> Tensor:
        """Pooling centres a cell on the pixels that it covers, but a strided convolution on the first of them."""
        if not self._strided:
            return functional.interpolate(maps, size, mode="bicubic")
        padded = functional.pad(maps, (0, 1, 0, 1), mode="replicate")
        return functional.interpolate(padded, size + 1, mode="bicubic", align_corners=True)[..., :size, :size]


def _peak_at_one(heat: Tensor) -> Tensor:
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)


def _explained_layer(classifier: Any, size: int) -> nn.Module:
    """The one that the network names, or else the last whose map is about an eighth of the image's size."""
    if hasattr(classifier.network, "explained_layer"):
        return cast(nn.Module, classifier.network.explained_layer())
    with_maps: list[nn.Module] = []

    def note(layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > size * FEWEST_CELLS:
            with_maps.append(layer)

    hooks = [layer.register_forward_hook(note) for layer in classifier.modules()]
    classifier(torch.zeros(1, 1, size, size))
    for hook in hooks:
        hook.remove()
    return next(layer for layer in reversed(with_maps) if with_maps.count(layer) == 1)
