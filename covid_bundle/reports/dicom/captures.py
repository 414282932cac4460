"""The key slices as secondary captures."""

import numpy as np
from highdicom import sc
from PIL import ImageDraw, ImageFont
from pydicom import Dataset

from covid_bundle.reports.dicom.identity import CAPTURE_SERIES, PRODUCT, RESEARCH_ONLY, equipment
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.views import KeySlice, heat_layer


def capture(explanation: Explanation, key: KeySlice, source: Dataset, series: str, number: int) -> Dataset:
    """A CT slice with its outlines, or a radiograph with its heat."""
    info, slices = explanation.info, explanation.slices
    assert slices is not None
    picture = key.under(key.outlines or heat_layer(explanation.heat(key.image), slices, key.grey.size))
    lines = ["Blue: lung. Yellow: opacity. Red: consolidation." if key.outlines else "Heat: what the model relied on."]
    if scores := explanation.result.slices[key.index].probabilities:
        lines.append(f"Slice score for {info.classes.positive}: {scores[info.classes.positive]:.2f}")
    caption, font = "\n".join([*lines, RESEARCH_ONLY]), ImageFont.load_default(14)
    ImageDraw.Draw(picture).text((8, 6), caption, "white", font, stroke_width=2, stroke_fill="black")
    image = sc.SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=series,
        series_number=CAPTURE_SERIES,
        instance_number=number,
        patient_orientation=("L", "P" if info.preprocessing.modality == "ct" else "F"),
        series_description=f"{PRODUCT} key slices, for research only",
        **equipment(info),
    )
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    image.SourceImageSequence = [reference]
    image.BodyPartExamined = "CHEST"
    return image
