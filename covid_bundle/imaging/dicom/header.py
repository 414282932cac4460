"""What we keep of a DICOM file's header. It never includes the patient's name or birth date."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pydicom import Dataset, config, dcmread, uid

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.container import Header, read_header
from covid_bundle.imaging.dicom.elements import Elements
from covid_bundle.imaging.files import READ_ERRORS, File, unreadable
from covid_bundle.imaging.limits import check_size

PARSE_ERRORS = (*READ_ERRORS, struct.error, ValueError, LookupError, TypeError)
CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
LATERAL_VIEWS = ("LL", "RL", "LAT", "LATERAL")
FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTReconstructionSequence",
    "CTImageFrameTypeSequence",
)


class MisnamedFileError(StudyError):
    """A file that only its name calls DICOM: junk, or what is left of a slice."""


@dataclass(frozen=True)
class StudyTags:
    patient_id: str
    accession: str
    date: str
    uid: str


@dataclass(frozen=True)
class SeriesTags:
    """``technique`` is how a slab was made of slices, and ``units`` what rescaled values measure, where stated."""

    uid: str
    number: str
    modality: str
    description: str
    body_part: str
    scanner: str
    institution: str
    kernel: str
    image_type: str
    technique: str
    units: str
    is_capture: bool


@dataclass(frozen=True)
class PixelLayout:
    """How to decode a file's pixels, which lie where its Header says."""

    syntax: str
    dataset_at: int
    pixels_at: int
    frames: int
    rows: int
    columns: int
    samples: int
    bits_allocated: int
    bits_stored: int
    signed: bool
    inverted: bool
    padding: tuple[int, int] | None


@dataclass(frozen=True)
class Frame:
    """One image of a file. A file without pixels, such as a report, is one frame without a layout.

    Attributes:
        index: which of its file's frames it is, from 0.
        sop_uid: its file's SOPInstanceUID, which an anonymiser may have emptied or repeated.
        layout: how to decode its pixels.
        position: (x, y, z) of its first pixel's centre, in mm of LPS.
        orientation: the six direction cosines of a row and then of a column, in LPS.
        pixel_spacing: between rows and between columns, in mm.
        thickness_mm: as stated, which need not be the distance between slices.
        slope: with ``intercept``, turns stored values into Hounsfield units.
        acquisition: its acquisition number and temporal position, which tell phases apart; 0 where not stated.
        instance_number: the image number that a PACS shows; in a multi-frame file, its frame number.
        lateral: whether it is a radiograph from the side.
        fault: why its pixels cannot be used, as far as the header shows.
    """

    file: File
    index: int
    study: StudyTags
    series: SeriesTags
    sop_uid: str
    layout: PixelLayout | None
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    pixel_spacing: tuple[float, ...] | None
    thickness_mm: float | None
    slope: float | None
    intercept: float | None
    acquisition: tuple[float, float]
    instance_number: float | None
    lateral: bool
    fault: StudyError | None


def is_valid_uid(value: str) -> bool:
    return len(value) <= 64 and re.fullmatch(r"[012](\.(0|[1-9]\d*)){2,}", value) is not None


def read_frames(file: File) -> list[Frame]:
    """The file's frames, without their pixels; none if it is not DICOM, or is only a disc's index."""
    try:
        with file.open() as stream:
            header = read_header(stream)
        if header and (header.has_preamble or "Modality" in header.elements):
            return list(_frames(file, header))
    except PARSE_ERRORS as error:
        raise unreadable(file, error) from error
    if file.has_suffix(".dcm") and not file.hidden:
        raise MisnamedFileError(file, "has no DICOM header: it is cut short, damaged or not DICOM")
    return []


def read_dataset(frame: Frame) -> Dataset:
    """The whole header of the frame's file, the patient's name included."""
    with frame.file.open() as stream:
        return dcmread(stream, stop_before_pixels=True, force=True)


def _frames(file: File, header: Header) -> Iterator[Frame]:
    elements = header.elements
    sop_class = elements.text("SOPClassUID") or elements.text("MediaStorageSOPClassUID")
    if sop_class == uid.MediaStorageDirectoryStorage or "DirectoryRecordSequence" in elements:
        return
    layout, fault = _layout(header), None
    if layout is not None:
        try:
            check_size(file, layout.frames, layout.rows, layout.columns)
        except StudyError as error:
            fault = error.with_traceback(None)
    elif header.cut_short or _should_have_pixels(sop_class, elements):
        fault = StudyError(file, "ends before its pixels: it is cut short or damaged")
        if "Rows" not in elements:  # what is left may not tell whose it is
            raise fault
    study = StudyTags(*map(elements.text, ("PatientID", "AccessionNumber", "StudyDate", "StudyInstanceUID")))
    for index, own in enumerate([elements] if fault or not layout else _per_frame(elements, layout.frames)):
        yield Frame(
            file=file,
            index=index,
            study=study,
            series=_series_tags(own, sop_class),
            sop_uid=own.text("SOPInstanceUID"),
            layout=layout,
            position=own.numbers("ImagePositionPatient", 3),
            orientation=own.numbers("ImageOrientationPatient", 6),
            pixel_spacing=own.numbers("PixelSpacing", 2),
            thickness_mm=own.number("SliceThickness"),
            slope=own.number("RescaleSlope"),
            intercept=own.number("RescaleIntercept"),
            acquisition=(
                own.number("AcquisitionNumber") or own.binary("FrameAcquisitionNumber") or 0,
                own.number("TemporalPositionIdentifier") or own.binary("TemporalPositionIndex") or 0,
            ),
            instance_number=index + 1 if layout and layout.frames > 1 else own.number("InstanceNumber"),
            lateral=own.text("ViewPosition") in LATERAL_VIEWS,
            fault=fault,
        )


def _should_have_pixels(sop_class: str, elements: Elements) -> bool:
    """A file that ends before it has named its series counts too: its class may be cut short as well."""
    return "Image Storage" in uid.UID(sop_class, config.IGNORE).name or not elements.text("Modality")


def _series_tags(elements: Elements, sop_class: str) -> SeriesTags:
    return SeriesTags(
        uid=elements.text("SeriesInstanceUID"),
        number=elements.text("SeriesNumber"),
        modality=elements.text("Modality").upper() or ("CT" if sop_class in CT_CLASSES else ""),
        description=elements.text("SeriesDescription"),
        body_part=elements.text("BodyPartExamined"),
        scanner=f"{elements.text('Manufacturer')} {elements.text('ManufacturerModelName')}".strip(),
        institution=elements.text("InstitutionName"),
        kernel=elements.text("ConvolutionKernel"),
        image_type=elements.text("ImageType").upper(),
        technique=elements.text("VolumeBasedCalculationTechnique").upper(),
        units=elements.text("RescaleType").upper(),
        is_capture=sop_class.startswith(uid.SecondaryCaptureImageStorage),
    )


def _per_frame(elements: Elements, count: int) -> list[Elements]:
    """A multi-frame file keeps each frame's geometry in functional groups, its own or shared."""
    if "PerFrameFunctionalGroupsSequence" not in elements:
        return [elements] * count
    own_groups = elements.items("PerFrameFunctionalGroupsSequence")
    if len(own_groups) != count:
        raise ValueError(f"it describes {len(own_groups)} frames but holds {count}")
    shared = reduce(_with_groups, elements.items("SharedFunctionalGroupsSequence"), elements)
    return [_with_groups(shared, groups) for groups in own_groups]


def _with_groups(elements: Elements, groups: Elements) -> Elements:
    return reduce(or_, (macro for keyword in FUNCTIONAL_GROUPS for macro in groups.items(keyword)), elements)


def _layout(header: Header) -> PixelLayout | None:
    elements = header.elements
    if header.pixels_at is None:
        return None
    signed = bool(elements.binary("PixelRepresentation"))
    bits_allocated = elements.binary("BitsAllocated") or 16
    padding = [elements.binary(keyword, signed=signed) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    limits = [value for value in padding if value is not None]
    return PixelLayout(
        syntax=header.syntax,
        dataset_at=header.dataset_at,
        pixels_at=header.pixels_at,
        frames=int(elements.number("NumberOfFrames") or 1),
        rows=elements.binary("Rows") or 0,
        columns=elements.binary("Columns") or 0,
        samples=elements.binary("SamplesPerPixel") or 1,
        bits_allocated=bits_allocated,
        bits_stored=min(elements.binary("BitsStored") or bits_allocated, bits_allocated),
        signed=signed,
        inverted=elements.text("PhotometricInterpretation") == "MONOCHROME1",
        padding=(min(limits), max(limits)) if limits else None,
    )
