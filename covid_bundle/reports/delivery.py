"""Scoring many studies into a folder, with whatever is asked for beside each result."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, Slices
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.imaging.threads import map_ahead
from covid_bundle.inference import Model, Predictor, Result
from covid_bundle.inference.examination import Examination, PreparedStudy
from covid_bundle.inference.result_folder import Entry, ResultFolder

if TYPE_CHECKING:
    from covid_bundle.reports.explanation import Explanation

Attachment = Literal["report", "heat_map", "dicom"]
SUFFIXES: dict[Attachment, str] = {"report": ".html", "heat_map": "-heat.nii.gz", "dicom": "-dicom"}


class Attachments:
    """Writes what explains a result. Each kind imports its libraries only if it is used: Grad-CAM needs torch."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def explain(self, examination: Examination) -> "Explanation":
        from covid_bundle.reports.explanation import Explanation

        return Explanation(examination, lambda images: self._grad_cam(images))

    def write(self, kind: Attachment, explanation: "Explanation", path: Path) -> None:
        """Raises StudyError if the study cannot have one of this kind."""
        if kind == "report":
            from covid_bundle.reports.study import write_study_page

            write_study_page(path, explanation)
        elif kind == "dicom":
            from covid_bundle.reports.dicom import write_dicom

            write_dicom(path, explanation)
        else:
            from covid_bundle.reports.volumes import write_volume

            slices = explanation.examination.slices
            if slices is None or slices.study.grid is None:
                raise StudyError("Only a CT volume with a score has a heat map.")
            write_volume(path, self.heat_volume(slices), slices.study)

    def heat_volume(self, slices: Slices) -> NDArray[np.uint8]:
        from covid_bundle.reports.volumes import heat_percent

        return heat_percent(slices, self._grad_cam(slices.images))

    @cached_property
    def _grad_cam(self) -> Callable[[NDArray[np.uint8]], NDArray[np.float32]]:
        from covid_bundle.reports.grad_cam import GradCam

        return GradCam(self.model)


class Delivery:
    """A study that the folder already has, unchanged and with all that is asked for, is not read again."""

    def __init__(
        self, predictor: Predictor, folder: Path, kinds: Collection[Attachment] = (), modality: Modality | None = None
    ) -> None:
        self.predictor = predictor
        self.folder = ResultFolder(folder)
        self.kinds = kinds
        self.modality = modality
        self.attachments = Attachments(predictor.model)

    def results(self, scans: Iterable[Scan]) -> Iterator[Result]:
        """The summary is written however this ends."""
        try:
            for entry, earlier, prepared in map_ahead(self._prepare, scans):
                if prepared is None:
                    assert earlier is not None
                    yield earlier
                    continue
                result = self._with_attachments(self.predictor.score(prepared), entry, earlier)
                self.folder.add(entry, result)
                yield result
        finally:
            self._summarize()

    def _prepare(self, scan: Scan) -> tuple[Entry, Result | None, PreparedStudy | None]:
        entry = Entry.of(scan, self.predictor.model.info, self.modality)
        earlier = self.folder.earlier(entry)
        if earlier and not self._missing(earlier):
            return entry, earlier, None
        return entry, earlier, self.predictor.prepare(scan, modality=self.modality)

    def _missing(self, result: Result) -> list[Attachment]:
        written = [kind for kind, name in result.files.items() if (self.folder.path / name).exists()]
        return [kind for kind in self.kinds if kind not in (*written, *result.not_written)]

    def _with_attachments(self, examination: Examination, entry: Entry, earlier: Result | None) -> Result:
        result = earlier or examination.result
        files, not_written = dict(result.files), dict(result.not_written)
        if missing := self._missing(result):
            explanation = self.attachments.explain(examination)
            for kind in missing:
                name = entry.stem(explanation.title) + SUFFIXES[kind]
                try:
                    self.attachments.write(kind, explanation, self.folder.path / name)
                    files[kind] = name
                except StudyError as error:
                    not_written[kind] = str(error)
        return replace(result, files=files, not_written=not_written)

    def _summarize(self) -> None:
        self.folder.write_summary()
        if "report" in self.kinds and self.folder.path.is_dir():
            from covid_bundle.reports.study import write_index

            write_index(self.folder.path, self.folder.rows(), self.predictor.model.info)
