"""From a path to a result."""

import os
from collections.abc import Iterator

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, find_scan, find_scans, prepare
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.inference.model import ONNX, load_model
from covid_bundle.inference.result import Result, abstain, conclude
from covid_bundle.inference.runtime import OnnxNetwork


class Predictor:
    """Scores studies with a run or an exported bundle.

    >>> result = Predictor("runs/first").predict("export/study17")
    >>> result.status, result.label
    ('ok', 'covid')

    ``modality`` says what pictures show; without it they are not scored.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self.model = load_model(model)
        self.network = OnnxNetwork(self.model.file(ONNX))

    def predict(self, path: str | os.PathLike[str], *, modality: Modality | None = None) -> Result:
        """The result for the one study at ``path``. Raises StudyError only if there is none, or more than one."""
        return self.predict_scan(find_scan(path), modality=modality)

    def predict_all(
        self, path: str | os.PathLike[str], *, modality: Modality | None = None, progress: bool = False
    ) -> Iterator[Result]:
        """A result for each study at or under ``path``. Raises StudyError only if there is none."""
        for scan in find_scans(path, progress=progress):
            yield self.predict_scan(scan, modality=modality)

    def predict_scan(self, scan: Scan, *, modality: Modality | None = None) -> Result:
        info = self.model.info
        try:
            slices = prepare(scan, info.preprocessing, modality)
        except StudyError as error:
            return abstain(scan, error, info)
        scores = self.network(slices.images)
        return conclude(scan, slices, scores, info.pooling(scores), info)
