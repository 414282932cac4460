"""Input that could pass for a sound chest and is not, and input that looks odd and is sound."""

import gzip
import tarfile
import zipfile
from dataclasses import replace

import imagecodecs
import nibabel
import numpy as np
import pytest
import SimpleITK
from pydicom import uid
from pydicom.encaps import encapsulate

from covid_bundle import Predictor, Study, load_study
from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.codecs import decode_stream, whole_stream
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import cut, save_dicom, save_nifti, slices_of

ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels, **more: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", **more),
}


@pytest.fixture(scope="module")
def chest():
    return make_phantom(3, lesion_share=0.4).study


def series(study, number, **elements):
    own = {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.3.{number}", "StudyInstanceUID": "1.2.3"}
    datasets = slices_of(study, **own, **elements)
    for index, dataset in enumerate(datasets):
        dataset.SOPInstanceUID = f"1.2.3.{number}.{index}"
    return datasets


def refusal(path):
    result = Predictor().predict(path)
    assert result.label is None
    return f"{result.status}: {result.reason}"


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("seed", range(4))
def test_a_zeroed_sector_is_found_but_blank_rows_and_trailing_bytes_are_sound(syntax, seed):
    pixels = np.random.default_rng(seed).integers(0, 40 * 4**seed, (256, 256), np.uint16)
    pixels[: 60 * (seed % 2)] = 0
    stream = bytes(ENCODERS[syntax](pixels))
    assert np.array_equal(decode_stream(whole_stream(stream + bytes(600), syntax), syntax), pixels)
    middle = len(stream) // 2
    with pytest.raises((ValueError, RuntimeError)):
        decode_stream(whole_stream(stream[:middle] + bytes(4096) + stream[middle + 4096 :], syntax), syntax)


def test_the_sign_of_a_narrow_stream_is_its_own_highest_bit(chest, tmp_path):
    datasets = slices_of(chest, RescaleIntercept=0, PixelRepresentation=1, BitsStored=16, HighBit=15)
    for dataset, hu in zip(datasets, chest.hu[::-1], strict=True):
        stream = ENCODERS[uid.JPEG2000Lossless](hu.view("u2") & 0x1FFF, bitspersample=13)
        dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([bytes(stream)]), uid.JPEG2000Lossless
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    assert np.array_equal(load_study(save_dicom(datasets, tmp_path)).hu, chest.hu)


@pytest.mark.parametrize("tag", [0x7FE11010, 0xFFFCFFFC])
def test_a_file_without_pixels_may_end_in_a_later_tag(chest, tmp_path, tag):
    other = series(chest, 9, SOPClassUID="1.3.12.2.1107.5.9.1")[0]
    del other.PixelData
    other.add_new(tag, "OB", bytes(64))
    assert np.array_equal(load_study(save_dicom([*series(chest, 2), other], tmp_path)).hu, chest.hu)


def test_decimal_commas_are_read(chest, tmp_path):
    for file in save_dicom(slices_of(chest), tmp_path).iterdir():
        assert b"2.8125" in file.read_bytes()
        file.write_bytes(file.read_bytes().replace(b"2.8125", b"2,8125"))
    assert load_study(tmp_path).spacing == pytest.approx(chest.spacing)


@pytest.mark.parametrize(
    ("changed", "elements"),
    [
        (np.s_[:18], {"PixelSpacing": [3, 3]}),
        (np.s_[18:], {"ConvolutionKernel": "B31f"}),
        (np.s_[20:21], {"SeriesInstanceUID": "1.2.4"}),
        (np.s_[:1], {"SeriesNumber": 7}),
    ],
)
def test_a_series_that_changes_midway_is_not_scored_in_part(chest, tmp_path, changed, elements):
    datasets = slices_of(chest)
    for dataset in datasets[changed]:
        dataset.update(elements)
    assert "are slices of one series, but differ" in refusal(save_dicom(datasets, tmp_path))


@pytest.mark.parametrize(
    "elements",
    [
        {"SeriesDescription": "ThinMIP"},
        {"ImageType": ["DERIVED", "PRIMARY", "VOLUME", "MINIMUM"]},
        {"VolumeBasedCalculationTechnique": "MAX_IP"},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        {"SeriesDescription": "Chest expiration"},
        {"RescaleType": "MGML"},
    ],
)
def test_a_lesser_series_loses_whatever_its_number(chest, tmp_path, elements):
    datasets = series(chest, 1, **elements) + series(chest, 2, SeriesDescription="Chest semiprone")
    assert load_study(save_dicom(datasets, tmp_path)).series_uid == "1.2.3.2"


def test_the_series_that_covers_the_lungs_wins_over_a_better_header(chest, tmp_path):
    belly = Study.of(np.concatenate([chest.hu[:1].repeat(26, 0), chest.hu[:14]]), chest.affine)
    datasets = series(belly, 1, SliceThickness=2) + series(chest, 2)
    assert Predictor().predict(save_dicom(datasets, tmp_path)).series_uid == "1.2.3.2"


def test_of_two_equal_series_the_deeper_breath_wins(chest, tmp_path):
    shallow = Study.of(chest.hu, chest.affine @ np.diag([1, 0.88, 0.88, 1]))
    assert Predictor().predict(save_dicom(series(shallow, 1) + series(chest, 2), tmp_path)).series_uid == "1.2.3.2"


@pytest.mark.parametrize("intercept", [0, -2048])
def test_a_wrong_intercept_is_named(chest, tmp_path, intercept):
    datasets = slices_of(chest)
    for dataset in datasets:
        dataset.RescaleIntercept += intercept + 1024
    assert refusal(save_dicom(datasets, tmp_path)).startswith(f"unsupported: {tmp_path} is not a CT in Hounsfield")


@pytest.mark.parametrize("scale", [0.1, 0.001, 10])
def test_lengths_in_another_unit_are_named(chest, scale):
    assert "not in mm" in refusal(Study.of(chest.hu, np.diag([scale, scale, scale, 1]) @ chest.affine))


def test_a_chest_on_its_side_is_named(data):
    study = load_study(data / "volumes/normal_md.nii.gz")
    assert "one lung in front" in refusal(replace(study, hu=study.hu.transpose(0, 2, 1)))


@pytest.mark.parametrize("name", ["nodule_lidc", "normal_md"])
def test_a_turned_chest_is_known_by_its_lungs_where_bone_does_not_tell(data, name):
    study = load_study(data / f"volumes/{name}.nii.gz")
    assert "spine in front" in refusal(replace(study, hu=study.hu[:, ::-1, ::-1].clip(max=150)))


def test_a_spine_in_front_is_named(chest):
    assert "spine in front" in refusal(replace(chest, hu=chest.hu[:, ::-1, ::-1]))
    assert Predictor().predict(cut(chest, np.s_[15:25])).coverage == "part"


@pytest.mark.parametrize("name", ["ct.nii", "ct.nrrd", "ct.mha"])
def test_a_bare_array_is_not_scored(chest, tmp_path, name):
    if name == "ct.nii":
        nibabel.save(nibabel.Nifti1Image(chest.hu, np.eye(4)), tmp_path / name)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(chest.hu), tmp_path / name)
    assert "unsupported" in refusal(tmp_path / name)


def test_forms_that_disagree_are_named(chest, tmp_path):
    image = nibabel.load(save_nifti(chest, tmp_path / "ct.nii"))
    image.set_qform(image.affine @ np.diag([-1, 1, 1, 1]), 1, update_affine=False)
    nibabel.save(image, tmp_path / "both.nii")
    assert "sform and a qform" in refusal(tmp_path / "both.nii")


def test_a_gz_that_is_not_compressed_says_so(chest, tmp_path):
    assert "not compressed" in refusal(save_nifti(chest, tmp_path / "ct.nii").rename(tmp_path / "ct.nii.gz"))


@pytest.mark.parametrize("name", ["ct.mhd", "ct.nhdr", "ct.hdr"])
def test_a_header_and_its_voxels_are_read_from_a_folder_or_a_zip(chest, tmp_path, name):
    (folder := tmp_path / "pair").mkdir()
    SimpleITK.WriteImage(SimpleITK.ReadImage(save_nifti(chest, tmp_path / "ct.nii")), folder / name)
    with zipfile.ZipFile(tmp_path / "pair.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, f"pair/{file.name}")
    for path in (folder, tmp_path / "pair.zip"):
        assert np.array_equal(load_study(path).hu, chest.hu)


def test_a_tar_is_read_and_other_archives_are_named(chest, tmp_path):
    (export := tmp_path / "export").mkdir()
    with tarfile.open(export / "b.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(save_dicom(slices_of(chest), tmp_path / "b"), "./b")
    (export / "c.7z").write_bytes(b"7z")
    results = {result.source: result.status for result in Predictor().predict_all(export)}
    assert results == {f"{export}/b.tar.gz/b": "ok", f"{export}/c.7z": "unsupported"}
    assert np.array_equal(load_study(export).hu, load_study(export / "b.tar.gz/b").hu)

    packed = bytearray(gzip.compress(gzip.decompress((export / "b.tar.gz").read_bytes()), 0))
    packed[len(packed) // 2] ^= 1
    (export / "b.tar.gz").write_bytes(packed)
    with pytest.raises(StudyError, match="cannot be read as a zip or tar"):
        load_study(export)
