"""Write the network that says whether a picture looks like an axial CT slice, or like a frontal chest radiograph.

    python -m scripts.shipped_model.picture_check DATA FILE

On early ImageNet features, a small classifier knows the wrong pictures that we can make examples of, and a Gaussian
refuses whatever lies far from all right ones. The Gaussian's limit is set on validation pictures.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from torch import Tensor, nn

from covid_bundle.export.tracing import write_onnx
from covid_bundle.imaging.picture_check import MODALITIES, SIZE, thumbnail
from covid_bundle.networks.classifier import standardized
from covid_bundle.networks.comparison import TIMM_NAMES
from covid_bundle.networks.imagenet import imagenet_weights
from scripts.shipped_model import picture_examples as examples

STAGES, STRIDE = 4, 16
REGIONS = 4  # along each side
COMPONENTS, HIDDEN = 64, 64
ACCEPTED_SHARE, MARGIN = 0.998, 1.25
LEAST_CHANCE = 0.2  # of being right; refusing a right picture is a failure too


class Features(nn.Module):
    """The mean of each stage's maps, and for the last stage that of each region."""

    def __init__(self) -> None:
        super().__init__()
        name = TIMM_NAMES["mobilenetv3_small"]
        trunk: Any = timm.create_model(name, True, pretrained_cfg_overlay={"file": str(imagenet_weights(name))})
        self.stem, self.stages = nn.Sequential(trunk.conv_stem, trunk.bn1), trunk.blocks[:STAGES]

    def forward(self, image: Tensor) -> Tensor:
        maps, means = self.stem(standardized(image).expand(-1, 3, -1, -1)), []
        for stage in self.stages:
            maps = stage(maps)
            means.append(maps.mean((2, 3)))
        return torch.cat([*means, nn.functional.avg_pool2d(maps, SIZE // STRIDE // REGIONS).flatten(1)], 1)

    def of(self, pictures: Iterable[Image.Image]) -> Tensor:
        images = torch.from_numpy(np.stack([thumbnail(np.asarray(each)) for each in pictures]))
        return torch.cat([self(batch[:, None] / 255) for batch in images.split(64)])


class Unlikeness(nn.Module):
    """Above 1 for a picture that either model refuses."""

    def __init__(self, right: Tensor, wrong: Tensor, validation: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = right.mean(0), right.std(0)
        right, wrong, validation = map(self._scaled, (right, wrong, validation))
        pca = PCA(COMPONENTS, random_state=0).fit(right)
        self.axes, self.noise = torch.tensor(pca.components_.T).float(), float(pca.noise_variance_)
        self.weights = torch.tensor(1 / pca.explained_variance_ - 1 / self.noise).float()
        self.limit = MARGIN * float(self._distance(validation).quantile(ACCEPTED_SHARE))
        is_wrong = [False] * len(right) + [True] * len(wrong)
        fitted = MLPClassifier((HIDDEN,), alpha=1, max_iter=25, random_state=0).fit(torch.cat([right, wrong]), is_wrong)
        self.slopes, self.biases = (
            [torch.tensor(each).float() for each in own] for own in (fitted.coefs_, fitted.intercepts_)
        )

    def forward(self, features: Tensor) -> Tensor:
        scaled = self._scaled(features)
        hidden = (scaled @ self.slopes[0] + self.biases[0]).relu()
        chance_wrong = (hidden @ self.slopes[1] + self.biases[1]).sigmoid()[:, 0]
        return torch.maximum(self._distance(scaled) / self.limit, chance_wrong / (1 - LEAST_CHANCE))

    def _scaled(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation

    def _distance(self, scaled: Tensor) -> Tensor:
        """Mahalanobis', squared, under probabilistic PCA."""
        return scaled.square().sum(1) / self.noise + (scaled @ self.axes).square() @ self.weights


class PictureCheck(nn.Module):
    def __init__(self, data: Path) -> None:
        super().__init__()
        self.features, random = Features().eval(), np.random.default_rng(0)

        def varied(*groups: Iterator[Image.Image]) -> Tensor:
            return self.features.of(examples.varied(picture, random) for group in groups for picture in group)

        ct = varied(examples.real(data, "ct", "train"), examples.phantom_slices())
        xray = varied(*(examples.real(data, "xray", "train") for _ in range(3)), examples.projections(data, right=True))
        neither = varied(examples.photographs(random), examples.projections(data, right=False))
        misshown = varied(*(examples.misshown(examples.real(data, "xray", "train"), random) for _ in range(3)))
        sets = {"ct": (ct, torch.cat([xray, neither])), "xray": (xray, torch.cat([ct, neither, misshown]))}
        self.by_modality = nn.ModuleList(
            Unlikeness(*sets[name], varied(examples.real(data, name, "val"))) for name in MODALITIES
        )

    def forward(self, image: Tensor) -> Tensor:
        features = self.features(image)
        return torch.stack([unlikeness(features) for unlikeness in self.by_modality], 1)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # torch deprecates tracing
        write_onnx(PictureCheck(Path(sys.argv[1])).eval(), torch.rand(2, 1, SIZE, SIZE), Path(sys.argv[2]))
