"""Where in a slice a classifier sees what makes it abnormal, from its ONNX files alone."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from covid_bundle.classes import Classes
from covid_bundle.formats import HEAT_ONNX, ONNX
from covid_bundle.inference.decision import SMALLEST_PROBABILITY
from covid_bundle.inference.model import Model
from covid_bundle.runtime import stored_network

Grey = NDArray[np.uint8]
Heat = NDArray[np.float32]

FAINTEST = 0.2  # a slice that is less likely to be abnormal stays cold
WINDOWS = 11  # along each side; each overlaps its neighbour by half
SMALLEST_FALL = 0.05  # of the log odds; if no window moves them more, the score does not rest on any one place


def heat_map(model: Model, image: Grey, scores: NDArray[np.float64], lung: NDArray[np.bool_] | None) -> Heat:
    """Heat of the image's shape, whose peak is the slice's chance of being abnormal. So a clear slice stays cold.

    Args:
        image: (size, size), as the network sees it.
        scores: the network's probability of each class for it.
        lung: (size, size), where the image shows lung; None for a picture.
    """
    log_odds = _abnormal_log_odds(model.info.classes)
    chance = 1 / (1 + np.exp(-log_odds(np.log(np.maximum(scores, SMALLEST_PROBABILITY))[None])[0]))
    if chance < FAINTEST:
        return np.zeros(image.shape, np.float32)
    if (model.root / HEAT_ONNX).is_file():
        places = stored_network(model.root / HEAT_ONNX)
        heat = _from_places(log_odds(places(image[None]))[0], len(image))
        if model.info.preprocessing.modality == "ct":  # a lean to one side cancels this way
            heat += _from_places(log_odds(places(image[None, :, ::-1]))[0], len(image))[:, ::-1]
    else:
        network = stored_network(model.file(ONNX))
        heat = _by_occlusion(lambda images: log_odds(network(images)), image, lung)
    return _peak_at_one(heat) * np.float32(chance)


def _abnormal_log_odds(classes: Classes) -> Callable[[NDArray[np.floating]], NDArray[np.floating]]:
    """From logits with the classes along the second axis, to the log odds of any finding against none."""
    judged = [name for name in classes.names if name != classes.uninformative]
    findings = [name for name in judged if name != classes.normal] if classes.normal else [classes.positive]
    abnormal = [classes.index(name) for name in findings]
    others = [classes.index(name) for name in judged if name not in findings]
    return lambda logits: np.logaddexp.reduce(logits[:, abnormal], 1) - np.logaddexp.reduce(logits[:, others], 1)


def _from_places(cells: NDArray[np.floating], size: int) -> Heat:
    """Against the slice's own background, which a bias in the network's head may put anywhere."""
    # A strided convolution centres a cell on the first of its pixels, where resizing would take their middle.
    start = 1.5 - 0.5 * len(cells) / size
    padded = Image.fromarray(np.pad(cells, (1, 2), "edge").astype(np.float32))
    box = start, start, start + len(cells), start + len(cells)
    heat = np.asarray(padded.resize((size, size), Image.Resampling.BICUBIC, box))
    return _peak_at_one(np.maximum(heat - np.median(cells), 0))


def _by_occlusion(
    log_odds: Callable[[Grey], NDArray[np.floating]], image: Grey, lung: NDArray[np.bool_] | None
) -> Heat:
    """How far the odds fall when each place is hidden (Zeiler and Fergus 2014). This works for any network.

    In a CT, to hide is to make the lung there look aerated, since a grey square would itself look like a lesion.
    """
    plain = np.full_like(image, np.median(image))
    if lung is not None:
        plain = np.where(lung, np.minimum(image, np.quantile(image[lung], 0.3) if lung.any() else 255), image)
    change = plain.astype(np.float32) - image
    distances = np.abs(np.linspace(0, WINDOWS + 1, len(image)) - np.arange(1, WINDOWS + 1)[:, None])
    ramps = np.clip(2.5 - 2 * distances, 0, 1).astype(np.float32)
    windows = {place: np.outer(ramps[place[0]], ramps[place[1]]) for place in product(range(WINDOWS), repeat=2)}
    windows = {place: window for place, window in windows.items() if (window * change).any()}
    odds = log_odds(np.array([image, *(np.rint(image + window * change) for window in windows.values())], np.uint8))
    falls = np.maximum(odds[0] - odds[1:], 0)
    if falls.max(initial=0) < SMALLEST_FALL:
        return np.zeros(image.shape, np.float32)
    # Within a window, only what was hidden can have moved the odds.
    blur = ImageFilter.GaussianBlur(len(image) / (WINDOWS + 1) / 3)
    hidden = np.asarray(Image.fromarray(np.abs(change).astype(np.uint8)).filter(blur))
    return (np.tensordot(falls, np.array(list(windows.values())), 1) * hidden).astype(np.float32)


def _peak_at_one(heat: NDArray[np.floating]) -> Heat:
    return (heat / heat.max(initial=1e-12)).astype(np.float32)
