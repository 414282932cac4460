"""What we keep of a DICOM file's header. It never includes the patient's name or birth date."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import pydicom
from pydicom import Dataset, config, uid
from pydicom.errors import BytesLengthException, InvalidDicomError

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.elements import Elements, tag
from covid_bundle.imaging.files import READ_ERRORS, File, unreadable
from covid_bundle.imaging.limits import check_size

PARSE_ERRORS = (*READ_ERRORS, InvalidDicomError, BytesLengthException, struct.error, ValueError, LookupError, TypeError)
PREAMBLE_BYTES = 128
BARE_STARTS = (b"\x02\x00\x00\x00", b"\x08\x00\x00\x00", b"\x08\x00\x05\x00", b"\x08\x00\x08\x00", b"\x08\x00\x16\x00")
PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")  # little and big endian
CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
LATERAL_VIEWS = ("LL", "RL", "LAT", "LATERAL")
FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTReconstructionSequence",
)


@dataclass(frozen=True, slots=True)
class StudyTags:
    patient_id: str
    accession: str
    date: str
    uid: str


@dataclass(frozen=True, slots=True)
class SeriesTags:
    uid: str
    number: str
    modality: str
    description: str
    body_part: str
    scanner: str
    institution: str
    kernel: str
    image_type: str


@dataclass(frozen=True, slots=True)
class PixelLayout:
    """How to decode a file's pixels, which start ``offset`` bytes into it."""

    syntax: str
    offset: int
    frames: int
    rows: int
    columns: int
    samples: int
    bits_allocated: int
    bits_stored: int
    signed: bool
    inverted: bool
    padding: tuple[int, int] | None


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a file. A file without pixels, such as a report, is one frame without a layout."""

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
    fault: str | None


def is_valid_uid(value: str) -> bool:
    return len(value) <= 64 and re.fullmatch(r"[012](\.(0|[1-9]\d*)){2,}", value) is not None


def read_frames(file: File) -> list[Frame]:
    """The file's frames, without their pixels; none if it is not DICOM, or is only a disc's index."""
    try:
        with file.open() as stream:
            start = stream.read(PREAMBLE_BYTES + 4)
            marked = start[PREAMBLE_BYTES:] == b"DICM"
            if not marked and not start.startswith(BARE_STARTS):
                if file.has_suffix(".dcm") and not file.hidden:
                    raise StudyError(f"{file} has no DICOM header: it is cut short, damaged or not DICOM.")
                return []
            stream.seek(0)
            dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
            if tag("DirectoryRecordSequence") in dataset or not (marked or tag("Modality") in dataset):
                return []
            return list(_frames(file, dataset, stream))
    except PARSE_ERRORS as error:
        raise unreadable(file, error) from error


def _frames(file: File, dataset: Dataset, stream: IO[bytes]) -> Iterator[Frame]:
    elements = Elements(dataset)
    meta = Elements(dataset.file_meta)
    sop_class = elements.text("SOPClassUID") or meta.text("MediaStorageSOPClassUID")
    if sop_class == uid.MediaStorageDirectoryStorage:
        return
    layout = _layout(elements, meta.text("TransferSyntaxUID"), stream)
    fault = None
    if layout is None and _should_have_pixels(sop_class, elements):
        fault = f"{file} ends before its pixels: it is cut short."
    elif layout is not None:
        try:
            check_size(file, layout.frames, layout.rows, layout.columns)
        except StudyError as error:
            fault = str(error)
    if layout is None and fault and tag("Rows") not in dataset:  # what is left may not tell whose it is
        raise StudyError(f"{file} ends inside its header: it is cut short.")
    study = StudyTags(*map(elements.text, ("PatientID", "AccessionNumber", "StudyDate", "StudyInstanceUID")))
    for index, own in enumerate([elements] if fault or not layout else _per_frame(dataset, elements, layout.frames)):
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
            instance_number=index if layout and layout.frames > 1 else own.number("InstanceNumber"),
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
    )


def _per_frame(dataset: Dataset, elements: Elements, count: int) -> list[Elements]:
    """A multi-frame file keeps each frame's geometry in functional groups, its own or shared."""
    if tag("PerFrameFunctionalGroupsSequence") not in dataset:
        return [elements] * count
    own_groups = dataset.PerFrameFunctionalGroupsSequence
    if len(own_groups) != count:
        raise ValueError(f"it describes {len(own_groups)} frames but holds {count}")
    shared = [macro for groups in dataset.get("SharedFunctionalGroupsSequence") or [] for macro in _macros(groups)]
    return [Elements(dataset, *_macros(groups), *shared) for groups in own_groups]


def _macros(groups: Dataset) -> list[Dataset]:
    return [macro for keyword in FUNCTIONAL_GROUPS for macro in groups.get(keyword) or []]


def _layout(elements: Elements, syntax: str, stream: IO[bytes]) -> PixelLayout | None:
    """``stream`` stands where pydicom stopped: at the pixel data element, if there is one."""
    offset = stream.tell()
    element = stream.read(12)
    rows = elements.binary("Rows")
    if rows is None or not (element.startswith(PIXEL_DATA_TAGS) or syntax == uid.DeflatedExplicitVRLittleEndian):
        return None
    signed = bool(elements.binary("PixelRepresentation"))
    bits_allocated = elements.binary("BitsAllocated") or 16
    padding = [elements.binary(keyword, signed=signed) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    given = [value for value in padding if value is not None]
    return PixelLayout(
        syntax=syntax or uid.ImplicitVRLittleEndian,
        offset=offset + (12 if element[4:6] in (b"OB", b"OW", b"UN") else 8),
        frames=int(elements.number("NumberOfFrames") or 1),
        rows=rows,
        columns=elements.binary("Columns") or 0,
        samples=elements.binary("SamplesPerPixel") or 1,
        bits_allocated=bits_allocated,
        bits_stored=min(elements.binary("BitsStored") or bits_allocated, bits_allocated),
        signed=signed,
        inverted=elements.text("PhotometricInterpretation") == "MONOCHROME1",
        padding=(min(given), max(given)) if given else None,
    )
