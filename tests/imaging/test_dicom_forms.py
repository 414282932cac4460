"""Every way of storing one study gives the same voxels."""

import copy
import random
import shutil
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from covid_bundle import load_study
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import save_dicom, slices_of

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")
STUDY = make_phantom(3, shape=(8, 20, 24)).study
CORNER = np.s_[:2, :3]
STUDY.hu[:, *CORNER] = -1024  # outside the field of view


def store(dataset, hu, *, turned, flips, signed, slope, intercept, padding):
    """Rewrite a slice's pixels and the tags that describe them, so that it means the same."""
    origin = np.array(dataset.ImagePositionPatient, float)
    directions, spacing = [np.array([0.0, 1, 0]), np.array([1.0, 0, 0])], list(dataset.PixelSpacing)
    stored = np.rint((hu - intercept) / slope).astype(np.int32)
    if padding:
        stored[CORNER] = -32000 if signed else 63536
        if padding == "tagged" or not signed:
            dataset.add_new("PixelPaddingValue", "SS" if signed else "US", int(stored[0, 0]))
    for axis in flips:
        origin += directions[axis] * spacing[axis] * (stored.shape[axis] - 1)
        directions[axis], stored = -directions[axis], np.flip(stored, axis)
    if turned:
        directions, spacing, stored = directions[::-1], spacing[::-1], stored.T
    dataset.ImagePositionPatient = origin.round(4).tolist()
    dataset.ImageOrientationPatient = [*directions[1], *directions[0]]
    dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = spacing, slope, intercept
    pixels = np.ascontiguousarray(stored, np.int16 if signed else np.uint16)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)


def compress(dataset, syntax):
    encoders = {
        uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
        uid.JPEGLSLossless: imagecodecs.jpegls_encode,
        uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
    }
    if syntax in encoders:
        dataset.PixelData = encapsulate([bytes(encoders[syntax](dataset.pixel_array.view(np.uint16)))])
        dataset["PixelData"].VR = "OB"
    elif syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax


SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]


@settings(max_examples=120)
@given(
    seed=st.integers(0, 999),
    turned=st.booleans(),
    flips=st.sets(st.sampled_from([0, 1])),  # prone, feet first, or both
    signed=st.booleans(),
    padding=st.sampled_from([None, "tagged", "untagged"]),
    syntax=st.sampled_from(SYNTAXES),
    numbering=st.sampled_from(["up", "down", "random", "constant", "empty"]),
    uids=st.sampled_from(["valid", "", "ANON", "1.2.3"]),
    extras=st.sets(st.sampled_from(["copies", "scout", "other plane", "junk", "thick series"])),
    name=st.sampled_from(["plain", "胸部 CT", "легкие [1]", "a.b"]),
    zipped=st.booleans(),
)
def test_every_form_gives_the_same_voxels(
    seed, turned, flips, signed, padding, syntax, numbering, uids, extras, name, zipped
):
    chance = random.Random(seed)
    datasets = slices_of(STUDY, SliceThickness=2)
    for number, (dataset, hu) in enumerate(zip(datasets, STUDY.hu[::-1], strict=True)):
        rescale = {"slope": chance.choice([1, 0.5]), "intercept": chance.choice([-1024, -2000, 0 if signed else -1100])}
        store(dataset, hu, turned=turned, flips=flips, signed=signed, padding=padding, **rescale)
        dataset.ImagePositionPatient = [
            round(mm + chance.uniform(-0.01, 0.01), 3) for mm in dataset.ImagePositionPatient
        ]
        dataset.ImageOrientationPatient = [
            round(c + chance.uniform(-1e-5, 1e-5), 6) for c in dataset.ImageOrientationPatient
        ]
        numbers = {"up": number, "down": 99 - number, "random": chance.randrange(9), "constant": 1, "empty": None}
        dataset.InstanceNumber = numbers[numbering]
        if uids != "valid":
            dataset.update(dict.fromkeys(["SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"], uids))
        compress(dataset, syntax)
    others = {
        "copies": [{}] * 3,
        "scout": [{"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}],
        "other plane": [{"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}],
        "thick series": [{"SeriesNumber": 7, "SliceThickness": 10}] * 8,
    }
    for extra in sorted(extras - {"junk"}):
        for original, changes in zip(datasets[:8], others[extra], strict=False):
            datasets.append(copy.deepcopy(original))
            datasets[-1].update(changes)
    chance.shuffle(datasets)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "export")
        folder = save_dicom(datasets, path / name / "deeper")
        if "junk" in extras:
            for junk in ("notes.txt", "._IM000.dcm", "preview.jpg", "Thumbs.db"):
                (folder / junk).write_bytes(chance.randbytes(300))
        study = load_study(shutil.make_archive(str(path), "zip", path) if zipped else path)
    np.testing.assert_array_equal(study.hu, STUDY.hu)
    np.testing.assert_allclose(study.spacing, STUDY.spacing, atol=0.02)
    np.testing.assert_allclose(study.z_mm, STUDY.z_mm, atol=0.02)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return [dataset]


@pytest.mark.parametrize("copies", [1, 2])
def test_a_multi_frame_file_equals_its_series(tmp_path, copies):
    slices = slices_of(STUDY)
    random.Random(0).shuffle(slices)
    whole = copy.deepcopy(slices[0])
    whole.SOPClassUID, whole.SOPInstanceUID = uid.EnhancedCTImageStorage, ""
    whole.set_pixel_data(
        np.array([each.pixel_array for each in slices]), "MONOCHROME2", 12, generate_instance_uid=False
    )
    whole.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=whole.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=whole.PixelSpacing),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=each.ImagePositionPatient))[0] for each in slices
    ]
    del whole.ImagePositionPatient, whole.ImageOrientationPatient, whole.PixelSpacing, whole.RescaleIntercept
    np.testing.assert_array_equal(load_study(save_dicom([whole] * copies, tmp_path)).hu, STUDY.hu)


def test_a_series_with_each_file_in_a_folder_of_its_own_is_one_study(tmp_path):
    for number, dataset in enumerate(slices_of(STUDY)):
        save_dicom([dataset], tmp_path / str(number))
    np.testing.assert_array_equal(load_study(tmp_path).hu, STUDY.hu)


def test_a_one_file_folder_is_one_slice(tmp_path):
    np.testing.assert_array_equal(load_study(save_dicom(slices_of(STUDY)[:1], tmp_path)).hu, STUDY.hu[-1:])


def test_files_without_preamble_and_meta_header_are_read(tmp_path):
    for number, dataset in enumerate(slices_of(STUDY)):
        del dataset.file_meta
        pydicom.dcmwrite(tmp_path / str(number), dataset, implicit_vr=True, little_endian=True)
    np.testing.assert_array_equal(load_study(tmp_path).hu, STUDY.hu)


def test_a_padding_tag_that_names_tissue_is_ignored(tmp_path):
    datasets = slices_of(STUDY)
    for dataset in datasets:
        dataset.add_new("PixelPaddingValue", "US", 1024 + 40)
    assert (STUDY.hu == 40).any()
    np.testing.assert_array_equal(load_study(save_dicom(datasets, tmp_path)).hu, STUDY.hu)


@pytest.mark.parametrize("mark", ["AcquisitionNumber", "TemporalPositionIdentifier", "InstanceNumber"])
def test_two_phases_at_the_same_positions_are_never_mixed(tmp_path, mark):
    first, second = slices_of(STUDY), slices_of(STUDY, RescaleIntercept=-900)
    for dataset in second:
        dataset.SOPInstanceUID = uid.generate_uid()
        setattr(dataset, mark, dataset.InstanceNumber + 8 if mark == "InstanceNumber" else 2)
    mixed = [dataset for pair in zip(second, first, strict=True) for dataset in pair]
    np.testing.assert_array_equal(load_study(save_dicom(mixed, tmp_path)).hu, STUDY.hu)


@pytest.mark.parametrize("mark", ["AcquisitionNumber", "InstanceNumber"])
def test_a_phase_that_lies_between_the_slices_of_another_is_never_mixed_in(tmp_path, mark):
    second = slices_of(STUDY, RescaleIntercept=-900)
    for dataset in second:
        dataset.ImagePositionPatient[2] += 20
        setattr(dataset, mark, dataset.InstanceNumber + 8 if mark == "InstanceNumber" else 2)
    np.testing.assert_array_equal(load_study(save_dicom(slices_of(STUDY) + second, tmp_path)).hu, STUDY.hu)


def test_acquisitions_that_follow_each_other_are_one_volume(tmp_path):
    datasets = slices_of(STUDY)
    for dataset in datasets:
        dataset.AcquisitionNumber = dataset.InstanceNumber // 3
    np.testing.assert_array_equal(load_study(save_dicom(datasets, tmp_path)).hu, STUDY.hu)
