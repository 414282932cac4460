"""The key slices as secondary captures."""

import numpy as np
from highdicom import sc
from PIL import ImageDraw, ImageFont
from pydicom import Dataset

from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.reports.dicom.identity import CAPTURE_SERIES, PRODUCT, RESEARCH_ONLY, Uids, equipment
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.views import outlined_slice, picture_view, under_heat


def capture(explanation: Explanation, key_image: int, frame: Frame, source: Dataset, uids: Uids) -> Dataset:
    """A CT slice with its outlines, or a radiograph with its heat."""
    info, slices, number = explanation.info, explanation.slices, explanation.key_images.index(key_image) + 1
    assert slices is not None
    listed = explanation.listed(key_image)
    if isinstance(slices, CtSlices):
        picture = outlined_slice(slices, int(np.flatnonzero(slices.kept)[key_image]))
        lines = [f"Image {listed.number}. Blue: lung. Yellow: opacity. Red: consolidation."]
    else:
        picture = under_heat(picture_view(slices.study), explanation.heat(key_image))
        lines = ["Heat: what the model relied on."]
    if scores := listed.probabilities:
        lines.append(f"Slice score for {info.classes.positive}: {scores[info.classes.positive]:.2f}")
    caption, font = "\n".join([*lines, RESEARCH_ONLY]), ImageFont.load_default(14)
    ImageDraw.Draw(picture).text((8, 6), caption, "white", font, stroke_width=2, stroke_fill="black")
    image = sc.SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=uids("key slices"),
        sop_instance_uid=uids(f"key slice {number}"),
        series_number=CAPTURE_SERIES,
        instance_number=number,
        patient_orientation=("L", "P" if info.preprocessing.modality == "ct" else "F"),
        series_description=f"{PRODUCT} key slices, for research only",
        **equipment(info),
    )
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    if "NumberOfFrames" in source:
        reference.ReferencedFrameNumber = frame.index + 1
    image.SourceImageSequence = [reference]
    image.BodyPartExamined = "CHEST"
    return image
