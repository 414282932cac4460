"""A stored model's own way from a study to its network's input, and from that network's logits to the result."""

import os
from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform

from covid_bundle.errors import NoLungError, StudyError
from covid_bundle.imaging import CtSlices, as_scan
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.inference.decision import softmax
from covid_bundle.inference.model import ModelLike, load_model
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.settings import Modality

PREPARED_KEY = "prepared"


class ModelInput(Transform):
    """Exactly what a model's network sees of a study: (slices, 1, size, size) in [0, 1], from feet to head.

    For a 3D network it is (1, 1, depth, size, size). For a CT, ``meta["slice_index"]`` and ``meta["z_mm"]`` give each
    slice's place in the source. Raises StudyError for a study that would get no score.

    >>> ModelInput()("export/study17").shape[1:]
    torch.Size([1, 160, 160])

    Args:
        model: a run or an exported bundle; by default the shipped model.
        modality: what pictures show.
    """

    def __init__(self, model: ModelLike = None, modality: Modality | None = None) -> None:
        self.model = load_model(model)
        self.modality = modality

    def __call__(self, study: Any) -> MetaTensor:
        """``study`` is a path, a Study, or a MetaTensor in Hounsfield units."""
        prepared = PreparedStudy.of(as_scan(study), self.model, self.modality)
        slices = prepared.outcome
        if isinstance(slices, StudyError):
            raise slices
        if not len(slices.images):
            raise NoLungError.of(prepared.scan.source)
        if not isinstance(slices, CtSlices):
            return MetaTensor(_unit_range(prepared))
        places = {"slice_index": slices.indices, "z_mm": slices.study.z_mm[slices.kept]}
        return MetaTensor(_unit_range(prepared), meta=places)


class ModelInputd(MapTransform):
    """The dictionary form of :class:`ModelInput`, for one key. It adds ``prepared``, which ``ModelResultd`` needs.

    A study that can get no score raises nothing: it has no slices, and its result will say why.

    Args:
        keys: the key of the study, which becomes that of the network's input.
        model: a run or an exported bundle; by default the shipped model.
        modality: what pictures show.
        lobes: a lobe mask, or a folder with one for each study.
    """

    def __init__(
        self,
        keys: KeysCollection,
        model: ModelLike = None,
        modality: Modality | None = None,
        lobes: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.lobes = LobeMasks.at(lobes)
        self.model = load_model(model)
        self.modality = modality

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        prepared = PreparedStudy.of(as_scan(data[key]), self.model, self.modality, self.lobes)
        return {**data, key: _unit_range(prepared), PREPARED_KEY: prepared}


class ModelResultd(MapTransform):
    """Replace a network's logits with the study's Result: pooled, calibrated and labelled as ``predict`` does.

    Args:
        keys: the key of the (slices, classes) logits, for the slices that ``ModelInputd`` made.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        (key,) = self.keys
        scores = softmax(torch.as_tensor(data[key]).detach().float().cpu().numpy())
        return {**data, key: data[PREPARED_KEY].conclude(scores)}


def _unit_range(prepared: PreparedStudy) -> torch.Tensor:
    return torch.from_numpy(prepared.images)[:, None] / 255
