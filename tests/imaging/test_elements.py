"""Our reading of headers equals pydicom's."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.container import read_header
from covid_bundle.imaging.dicom.header import read_frames
from covid_bundle.imaging.files import File
from tests.support import slices_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAMPLES = Path(pydicom.__file__).parent / "data"


def assert_same(ours, theirs):
    for element in theirs:
        if not element.keyword or element.is_empty or element.tag.element == 0 or element.tag.group >= 0x6000:
            continue
        if element.VR == "SQ":
            for our_item, their_item in zip(ours.items(element.keyword), element.value, strict=True):
                assert_same(ours | our_item, their_item)
        elif element.VR in ("LO", "SH", "UI", "CS") and element.VM == 1:
            assert ours.text(element.keyword) == element.value.strip()
        elif element.VR == "DS":
            assert ours.numbers(element.keyword, element.VM) == tuple(
                element.value if element.VM > 1 else [element.value]
            )
        elif element.VR == "US" and element.VM == 1:
            assert ours.binary(element.keyword) == element.value


def assert_read_alike(path):
    with open(path, "rb") as stream:
        header = read_header(stream)
    dataset = pydicom.dcmread(path, force=True)
    assert_same(header.elements, dataset)
    assert (header.pixels_at is not None) == ("PixelData" in dataset)


@pytest.mark.parametrize(
    "name",
    [
        *(f"test_files/{name}.dcm" for name in ("CT_small", "MR_small_bigendian", "MR_small_implicit", "image_dfl")),
        *(f"test_files/{name}.dcm" for name in ("rtplan", "rtstruct", "test-SR", "liver_1frame", "JPEG2000")),
        *(f"test_files/{name}.dcm" for name in ("nested_priv_SQ", "UN_sequence", "SC_rgb_jpeg", "examples_overlay")),
        *(f"charset_files/{name}.dcm" for name in ("chrRuss", "chrH31", "chrKoreanMulti", "chrX2")),
    ],
)
def test_pydicoms_own_samples(name):
    assert_read_alike(SAMPLES / name)


def test_real_files(data):
    for path in [data / "covid_series/IM0001.dcm", *filter(Path.is_file, (data / "dicom_forms").rglob("*"))]:
        assert_read_alike(path)


@pytest.mark.parametrize(
    ("character_set", "text"), [("ISO_IR 100", "Hôpital"), ("ISO_IR 192", "医院"), ("ISO_IR 144", "Клиника")]
)
def test_text_in_any_character_set_behind_a_long_private_element(tmp_path, character_set, text):
    dataset = pydicom.dcmread(SAMPLES / "test_files/CT_small.dcm")
    dataset.add_new(0x00071001, "OB", bytes(100_000))
    dataset.SpecificCharacterSet, dataset.InstitutionName = character_set, text
    dataset.save_as(tmp_path / "a.dcm")
    assert_read_alike(tmp_path / "a.dcm")


def geometry_by_pydicom(file):
    with suppress(Exception):  # it has many ways to fail
        dataset = pydicom.dcmread(file)
        return dataset.Rows, dataset.Columns, tuple(map(float, dataset.ImagePositionPatient))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_no_damage_to_a_header_drops_a_slice_without_a_word(phantom, tmp_path, syntax):
    """Wherever pydicom still finds the image, we find it too or say why not."""
    dataset = slices_of(phantom.study)[0]
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file := tmp_path / "IM0", enforce_file_format=True)
    whole, random = file.read_bytes(), np.random.default_rng(0)
    header_length, read_alike = len(whole) - len(dataset.PixelData), 0
    for _ in range(1000):
        damaged = bytearray(whole)
        damaged[random.integers(132, header_length)] = random.choice([0, 255, random.integers(256)])
        file.write_bytes(damaged)
        try:
            (frame,) = read_frames(File(str(file)))
        except StudyError:
            continue
        assert frame.layout or frame.fault
        if frame.layout and frame.position and (expected := geometry_by_pydicom(file)):
            assert (frame.layout.rows, frame.layout.columns, frame.position) == expected
            read_alike += 1
    assert read_alike > 400
