"""From a path to a result."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

from covid_bundle.imaging import Scan, find_scan, find_scans
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.imaging.threads import map_ahead
from covid_bundle.inference.examination import Examination, PreparedStudy
from covid_bundle.inference.model import ONNX, load_model
from covid_bundle.inference.result import Result
from covid_bundle.inference.runtime import OnnxNetwork


class Predictor:
    """Scores studies with the shipped model, or with a run or an exported bundle.

    >>> result = Predictor().predict("export/study17")
    >>> result.status, result.label
    ('ok', 'covid')

    ``modality`` says what pictures show; without it they are not scored.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self.model = load_model(model)
        self.network = OnnxNetwork(self.model.file(ONNX))

    def predict(self, path: str | os.PathLike[str], *, modality: Modality | None = None) -> Result:
        """The result for the one study at ``path``. Raises StudyError only if there is none, or more than one."""
        return self.score(self.prepare(find_scan(path), modality=modality)).result

    def predict_all(
        self, path: str | os.PathLike[str], *, modality: Modality | None = None, progress: bool = False
    ) -> Iterator[Result]:
        """A result for each study at or under ``path``. Raises StudyError only if there is none."""
        return self.predict_scans(find_scans(path, progress=progress), modality=modality)

    def predict_scans(self, scans: Iterable[Scan], *, modality: Modality | None = None) -> Iterator[Result]:
        """The next study is read while this one is scored."""
        return (self.score(each).result for each in map_ahead(partial(self.prepare, modality=modality), scans))

    def prepare(self, scan: Scan, *, modality: Modality | None = None) -> PreparedStudy:
        return PreparedStudy.of(scan, self.model.info, modality)

    def score(self, prepared: PreparedStudy) -> Examination:
        scores = self.network(prepared.images)
        return prepared.conclude(self.model.info, scores, self.model.info.pooling(scores))
