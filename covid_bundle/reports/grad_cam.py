"""Grad-CAM (Selvaraju et al. 2017) for the evidence that a slice is abnormal."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from covid_bundle.inference.model import WEIGHTS, Model
from covid_bundle.training.weights import build_network, load_weights, place_network

BATCH_SIZE = 8


class GradCam:
    """Maps (slices, size, size) grey images to heat of that shape, whose peak is the slice's chance of being abnormal.

    So a slice that the network finds clear stays cold. MONAI's GradCAM would stretch its noise to the full range, and
    takes one layer, where COVID-ResNet's head reads five.
    """

    def __init__(self, model: Model) -> None:
        classes = model.info.classes
        findings = [name for name in classes.names if name not in (classes.normal, classes.uninformative)]
        abnormal = findings if classes.normal else [classes.positive]
        self._abnormal = [classes.index(name) for name in abnormal]
        self._others = [classes.index(name) for name in set(classes.names) - {*abnormal, classes.uninformative}]
        network = load_weights(build_network(model.info), model.file(WEIGHTS))
        self._network = place_network(network, "cpu").eval().requires_grad_(False)
        self._strided = any(isinstance(each, nn.Conv2d) and each.stride[0] > 1 for each in network.modules())
        self._maps: list[Tensor] = []
        self._lock = threading.Lock()
        for layer in _explained_layers(self._network, model.info.preprocessing.image_size):
            layer.register_forward_hook(self._keep)

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._lock, torch.enable_grad():
            batches = (torch.from_numpy(images)[:, None] / 255).split(BATCH_SIZE)
            return torch.cat([self._heat(batch) for batch in batches]).numpy()

    def _keep(self, _layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
        self._maps.append(output.detach().requires_grad_())
        return self._maps[-1].clone()  # the next layer may work in place

    def _heat(self, batch: Tensor) -> Tensor:
        self._maps.clear()
        logits = self._network(batch)
        log_odds = logits[:, self._abnormal].logsumexp(1) - logits[:, self._others].logsumexp(1)
        gradients = torch.autograd.grad(log_odds.sum(), self._maps)
        with torch.no_grad():
            by_layer = (
                (gradient.sum((2, 3), keepdim=True) * maps).sum(1, keepdim=True)
                for gradient, maps in zip(gradients, self._maps, strict=True)
            )
            heat = torch.cat([self._enlarge(each, batch.shape[2]) for each in by_layer], 1).sum(1)
            # Against the slice's own background, which a bias in the head may put anywhere.
            heat = (heat - heat.flatten(1).median(1).values[:, None, None]).relu()
            return heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12) * log_odds.sigmoid()[:, None, None]

    def _enlarge(self, maps: Tensor, size: int) -> Tensor:
        """Pooling centres a cell on the pixels that it covers, but a strided convolution on the first of them."""
        if not self._strided:
            return functional.interpolate(maps, size, mode="bicubic")
        padded = functional.pad(maps, (0, 1, 0, 1), mode="replicate")
        return functional.interpolate(padded, size + 1, mode="bicubic", align_corners=True)[..., :size, :size]


def _explained_layers(classifier: Any, size: int) -> list[nn.Module]:
    """Those that the network names, or else the last that gives a map of more than 2 x 2 places."""
    if hasattr(classifier.network, "explained_layers"):
        return list(classifier.network.explained_layers())
    with_maps: list[nn.Module] = []

    def note(layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 2:
            with_maps.append(layer)

    hooks = [layer.register_forward_hook(note) for layer in classifier.modules()]
    classifier(torch.zeros(1, 1, size, size))
    for hook in hooks:
        hook.remove()
    return [next(layer for layer in reversed(with_maps) if with_maps.count(layer) == 1)]
