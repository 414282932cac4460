"""Writing a study's DICOM objects, all or none."""

import warnings
from pathlib import Path

from pydicom import Dataset
from pydicom.errors import InvalidDicomError

from covid_bundle.errors import StudyError, first_line
from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, Frame
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.output import atomic
from covid_bundle.reports.dicom.captures import capture
from covid_bundle.reports.dicom.identity import Uids, source_header, take_identity
from covid_bundle.reports.dicom.report import report
from covid_bundle.reports.dicom.segmentation import segmentation
from covid_bundle.reports.explanation import Explanation


def write_dicom(folder: Path, explanation: Explanation) -> None:
    """Raises StudyError if the source offers nothing to refer to."""
    with warnings.catch_warnings(action="ignore"):  # highdicom remarks on the form of a patient's name by quoting it
        frames = _source_frames(explanation)
        try:
            sources = [source_header(frame) for frame in frames]
            datasets = _datasets(explanation, frames, sources)
        except (*PARSE_ERRORS, InvalidDicomError) as error:
            cause = type(error).__name__ if isinstance(error, ValueError) else first_line(error)  # it may quote a name
            raise StudyError(frames[0].file, f"has a header that cannot be copied: {cause}") from error
        with atomic(folder) as draft:
            draft.mkdir()
            for name, dataset in datasets.items():
                take_identity(dataset, sources[0])
                dataset.save_as(draft / f"{name}.dcm", enforce_file_format=True)


def _datasets(explanation: Explanation, frames: list[Frame], sources: list[Dataset]) -> dict[str, Dataset]:
    slices, datasets = explanation.slices, {}
    uids = Uids.of(explanation, slices.study.grid.frames if isinstance(slices, CtSlices) else frames)
    if isinstance(slices, CtSlices):
        datasets["segmentation"] = segmentation(slices.lungs, sources[0], explanation.info, uids)
    datasets["report"] = report(explanation, frames, sources, datasets.get("segmentation"), uids)
    for number, (image, frame, source) in enumerate(zip(explanation.key_images, frames, sources, strict=False), 1):
        datasets[f"key_slice_{number}"] = capture(explanation, image, frame, source, uids)
    return datasets


def _source_frames(explanation: Explanation) -> list[Frame]:
    """Those of the key slices; without any, one that names the study."""
    scan, slices = explanation.scan, explanation.slices
    if not isinstance(scan, DicomScan):
        raise StudyError(scan.source, "is no DICOM study to file a report under")
    if isinstance(slices, CtSlices):
        return [slices.study.grid.frames[slices.indices[image]] for image in explanation.key_images]
    return [scan.frontal_radiograph or scan.verdicts[0].series.frames[0]]
