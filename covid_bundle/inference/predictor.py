"""From a study to its result."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from covid_bundle.formats import ONNX
from covid_bundle.imaging import Picture, Scan, Study, as_scan, find_scans
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.inference.decision import softmax
from covid_bundle.inference.model import ModelLike, load_model
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import Result
from covid_bundle.runtime import stored_network
from covid_bundle.settings import Modality
from covid_bundle.threads import map_ahead

if TYPE_CHECKING:
    from monai.data import MetaTensor


class Predictor:
    """Scores studies with the shipped model, or with a run or an exported bundle.

    >>> result = Predictor().predict("export/study17")
    >>> result.status, result.label
    ('ok', 'covid')

    ``modality`` says what pictures show; without it they are not scored.
    """

    def __init__(self, model: ModelLike = None) -> None:
        self.model = load_model(model)
        self._network = stored_network(self.model.file(ONNX))

    def network(self, images: NDArray[np.uint8]) -> Probabilities:
        """From grey (images, size, size) to (images, classes)."""
        return softmax(self._network(images))

    def predict(
        self,
        path: "str | os.PathLike[str] | Scan | Study | Picture | MetaTensor",
        *,
        modality: Modality | None = None,
        lobes: str | os.PathLike[str] | None = None,
        stack: bool = False,
    ) -> Result:
        """The result for one study. Raises StudyError only if a path holds none, or more than one.

        Args:
            path: where the study is; or what ``load_study`` gave; or a MetaTensor of Hounsfield units with its affine,
                of three axes in any order, with or without a channel before them.
            lobes: its lobe mask, from lungmask or TotalSegmentator.
            stack: whether the pictures of a folder are the slices of one CT.
        """
        return self._score(PreparedStudy.of(as_scan(path, stack=stack), self.model, modality, LobeMasks.at(lobes)))

    def predict_all(
        self,
        path: str | os.PathLike[str],
        *,
        modality: Modality | None = None,
        progress: bool = False,
        stack: bool = False,
    ) -> Iterator[Result]:
        """A result for each study at or under ``path``. Raises StudyError only if there is none."""
        return self.predict_scans(find_scans(path, progress=progress, stack=stack), modality=modality)

    def predict_scans(
        self, scans: Iterable[Scan], *, modality: Modality | None = None, lobes: str | os.PathLike[str] | None = None
    ) -> Iterator[Result]:
        """The next study is read while this one is scored."""
        masks = LobeMasks.at(lobes)
        prepare = partial(PreparedStudy.of, model=self.model, modality=modality, lobes=masks)
        return map(self._score, map_ahead(prepare, masks.check(scans) if masks else scans))

    def _score(self, prepared: PreparedStudy) -> Result:
        return prepared.conclude(self.network(prepared.images))
