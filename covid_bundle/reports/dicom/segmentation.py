"""The outlines as a binary DICOM segmentation, with the labels of the NIfTI mask as its segments.

highdicom makes the header, from one slice. The frames are ours: its own way takes seconds for a thin series, and
refuses one that spans several multi-frame files.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from highdicom import AlgorithmIdentificationSequence, seg
from highdicom.color import CIELabColor
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes as standard
from pydicom.valuerep import format_number_as_ds

from covid_bundle import __version__
from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.outlining.lungs import CONSOLIDATION, GROUND_GLASS, LEFT_LUNG, RIGHT_LUNG, Lungs
from covid_bundle.inference import ModelInfo
from covid_bundle.reports.dicom import codes
from covid_bundle.reports.dicom.encoding import encoded, item, set_items
from covid_bundle.reports.dicom.identity import PRODUCT, SEGMENTATION_SERIES, Uids, equipment, require_uid
from covid_bundle.reports.views import COLOURS

SEGMENTS = {
    RIGHT_LUNG: ("Right lung without opacity", codes.ANATOMY, codes.LUNG, COLOURS["lung"]),
    LEFT_LUNG: ("Left lung without opacity", codes.ANATOMY, codes.LUNG, (120, 220, 170)),
    GROUND_GLASS: ("Ground glass", codes.ABNORMALITY, codes.GROUND_GLASS, COLOURS["ground glass"]),
    CONSOLIDATION: ("Consolidation", codes.ABNORMALITY, codes.CONSOLIDATION, COLOURS["consolidation"]),
}
SIDE_OF_SEGMENT = {RIGHT_LUNG: codes.SIDES["right"], LEFT_LUNG: codes.SIDES["left"]}


def segmentation(lungs: Lungs, source: Dataset, info: ModelInfo, uids: Uids) -> Dataset:
    """``source`` is the header of any of the series' files. A slice that was skipped has the outline read for it."""
    grid = lungs.study.grid
    stored = grid.reorientation.undo(lungs.mask()).T  # (sampled slices, rows, columns), as the files have them
    read_for = grid.spread(np.arange(len(stored)))
    has_segment = {segment: (lungs.labels == segment).any((1, 2)) for segment in SEGMENTS}
    shown = [
        (segment, index) for segment in SEGMENTS for index in np.flatnonzero(has_segment[segment][read_for]).tolist()
    ]
    slices = sorted({index for _, index in shown})
    for index in slices:
        require_uid(grid.frames[index], "SOPInstanceUID", grid.frames[index].sop_uid)

    dataset = _header(grid.frames[0], grid.slice_mm, source, info, uids)
    instances = {own: encoded(_reference(source, own)) for own in (grid.frames[index].sop_uid for index in slices)}
    derivation = dataset.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0]
    set_items(dataset, "PerFrameFunctionalGroupsSequence", _frame_groups(shown, grid.frames, source, derivation))
    set_items(dataset, "SourceImageSequence", instances.values())
    set_items(dataset.ReferencedSeriesSequence[0], "ReferencedInstanceSequence", instances.values())
    dataset.NumberOfFrames = len(shown)
    dataset.add_new("PixelData", "OB", _packed(stored, [(segment, int(read_for[index])) for segment, index in shown]))
    return dataset


def _header(frame: Frame, slice_mm: float, source: Dataset, info: ModelInfo, uids: Uids) -> Dataset:
    assert frame.layout and frame.position and frame.orientation and frame.pixel_spacing
    one_slice = Dataset()
    one_slice.file_meta = source.file_meta
    one_slice.update(
        {
            element.tag: element
            for element in source
            if "Frame" not in element.keyword and "Dimension" not in element.keyword
        }
    )
    one_slice.pop("SharedFunctionalGroupsSequence", None)
    for keyword, value in {
        "SOPClassUID": uid.CTImageStorage,
        "FrameOfReferenceUID": source.get("FrameOfReferenceUID") or uid.generate_uid(entropy_srcs=[frame.series.uid]),
        "ImagePositionPatient": _decimals(frame.position),
        "ImageOrientationPatient": _decimals(frame.orientation),
        "PixelSpacing": _decimals(frame.pixel_spacing),
        "SliceThickness": format_number_as_ds(abs(frame.thickness_mm or slice_mm)),
        "SpacingBetweenSlices": format_number_as_ds(slice_mm),
    }.items():
        one_slice.pop(keyword, None)  # the element is the source's too
        setattr(one_slice, keyword, value)
    return seg.Segmentation(
        source_images=[one_slice],
        pixel_array=np.ones((1, frame.layout.rows, frame.layout.columns), np.uint8),
        segmentation_type=seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, info) for number in SEGMENTS],
        series_instance_uid=uids("segmentations"),
        sop_instance_uid=uids("segmentation"),
        series_number=SEGMENTATION_SERIES,
        instance_number=1,
        device_serial_number=info.id,
        series_description=f"{PRODUCT} outlines, for research only",
        content_label="OUTLINES",
        **equipment(info),
    )


def _description(number: int, info: ModelInfo) -> seg.SegmentDescription:
    label, category, kind, colour = SEGMENTS[number]
    description = seg.SegmentDescription(
        segment_number=number,
        segment_label=label,
        segmented_property_category=category,
        segmented_property_type=kind,
        algorithm_type=seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=AlgorithmIdentificationSequence(
            PRODUCT, standard.DCM.ArtificialIntelligence, f"{__version__} {info.id}"
        ),
        display_color=CIELabColor.from_rgb(*colour),
    )
    if side := SIDE_OF_SEGMENT.get(number):
        modifier = item(CodeValue=side.value, CodingSchemeDesignator=side.scheme_designator, CodeMeaning=side.meaning)
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
    return description


def _frame_groups(
    shown: Sequence[tuple[int, int]], frames: Sequence[Frame], source: Dataset, like: Dataset
) -> Iterator[bytes]:
    """The functional groups of each pair of a segment and a slice. What frames share is encoded only once."""
    of_segment = {
        segment: encoded(item(SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment)]))
        for segment in SEGMENTS
    }
    slices = sorted({index for _, index in shown})
    of_slice = {index: (rank, *_slice_groups(frames[index], source, like)) for rank, index in enumerate(slices, 1)}
    for segment, index in shown:
        rank, derivation, position = of_slice[index]
        content = encoded(item(FrameContentSequence=[item(DimensionIndexValues=[segment, rank])]))
        yield derivation + content + position + of_segment[segment]  # in the order of their tags


def _slice_groups(frame: Frame, source: Dataset, like: Dataset) -> tuple[bytes, bytes]:
    """Which image a slice's frames are derived from, and where it lies."""
    assert frame.position is not None
    image = _reference(source, frame.sop_uid)
    image.SpatialLocationsPreserved = "YES"
    image.add(like.SourceImageSequence[0]["PurposeOfReferenceCodeSequence"])
    if "NumberOfFrames" in source:
        image.ReferencedFrameNumber = frame.index + 1
    derivation = item(SourceImageSequence=[image])
    derivation.add(like["DerivationCodeSequence"])
    position = item(ImagePositionPatient=_decimals(frame.position))
    return encoded(item(DerivationImageSequence=[derivation])), encoded(item(PlanePositionSequence=[position]))


def _packed(labels: NDArray[np.uint8], frames: Sequence[tuple[int, int]]) -> bytes:
    """One bit a pixel, for each pair of a segment and a slice. Frames follow each other with no padding."""
    if labels[0].size % 8:
        bits = np.packbits([labels[index] == segment for segment, index in frames], bitorder="little").tobytes()
    else:
        packed = {
            frame: np.packbits(labels[frame[1]] == frame[0], bitorder="little").tobytes() for frame in set(frames)
        }
        bits = b"".join(packed[frame] for frame in frames)
    return bits + bytes(len(bits) % 2)


def _reference(source: Dataset, instance_uid: str) -> Dataset:
    return item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=instance_uid)


def _decimals(numbers: Sequence[float]) -> list[str]:
    return [format_number_as_ds(number) for number in numbers]
