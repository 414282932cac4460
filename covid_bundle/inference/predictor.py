"""From a study to its result."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from covid_bundle.formats import ONNX
from covid_bundle.imaging import Picture, Scan, Study, as_scan, find_scans
from covid_bundle.imaging.threads import map_ahead
from covid_bundle.inference.model import ModelLike, load_model
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import Result
from covid_bundle.inference.runtime import OnnxNetwork
from covid_bundle.settings import Modality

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
        self.network = OnnxNetwork(self.model.file(ONNX))

    def predict(
        self, path: "str | os.PathLike[str] | Scan | Study | Picture | MetaTensor", *, modality: Modality | None = None
    ) -> Result:
        """The result for one study. Raises StudyError only if a path holds none, or more than one.

        Args:
            path: where the study is; or what ``load_study`` gave; or a MetaTensor of Hounsfield units with its affine,
                of three axes in any order, with or without a channel before them.
        """
        return self._score(PreparedStudy.of(as_scan(path), self.model, modality))

    def predict_all(
        self, path: str | os.PathLike[str], *, modality: Modality | None = None, progress: bool = False
    ) -> Iterator[Result]:
        """A result for each study at or under ``path``. Raises StudyError only if there is none."""
        return self.predict_scans(find_scans(path, progress=progress), modality=modality)

    def predict_scans(self, scans: Iterable[Scan], *, modality: Modality | None = None) -> Iterator[Result]:
        """The next study is read while this one is scored."""
        return map(self._score, map_ahead(partial(PreparedStudy.of, model=self.model, modality=modality), scans))

    def _score(self, prepared: PreparedStudy) -> Result:
        return prepared.conclude(self.network(prepared.images))
