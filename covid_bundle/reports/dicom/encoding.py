"""Long sequences from items that are already encoded, in Explicit VR Little Endian.

pydicom encodes each item anew, and a segmentation has thousands that repeat each other.
"""

from collections.abc import Iterable

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.encaps import itemize_fragment
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag


def item(**elements: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def encoded(dataset: Dataset) -> bytes:
    """Its elements, which must hold no text beyond ASCII."""
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    for element in dataset:
        write_data_element(buffer, element)
    return buffer.getvalue()


def set_items(dataset: Dataset, keyword: str, items: Iterable[bytes]) -> None:
    content = b"".join(map(itemize_fragment, items))
    dataset[keyword] = RawDataElement(Tag(keyword), "SQ", len(content), content, 0, False, True)
    # pydicom passes raw elements on as they are only if it takes the data set for one that it has read.
    character_set = dataset.get("SpecificCharacterSet")
    dataset.set_original_encoding(False, True, convert_encodings(character_set) if character_set else default_encoding)
