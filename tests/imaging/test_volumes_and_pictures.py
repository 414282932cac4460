import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from covid_bundle import load_study
from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.window import Window
from tests.support import save_nifti


@pytest.mark.parametrize("axes", ["LPS", "RAS", "PIL", "SRA", "ILP"])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_any_axis_order_in_any_format_gives_the_same_study(tmp_path, phantom, axes, suffix):
    path = tmp_path / f"study{suffix}"
    SimpleITK.WriteImage(SimpleITK.ReadImage(save_nifti(phantom.study, tmp_path / "first.nii", axes)), path)
    study = load_study(path)
    np.testing.assert_array_equal(study.hu, phantom.study.hu)
    np.testing.assert_allclose(study.affine, phantom.study.affine, atol=1e-3)
    assert study.spacing == pytest.approx((10, 3.75, 3))


def test_a_nifti_that_does_not_say_how_the_patient_lies_is_refused(tmp_path, phantom):
    nibabel.Nifti1Image(phantom.study.hu, None).to_filename(tmp_path / "a.nii")
    with pytest.raises(UnsupportedStudyError, match="qform"):
        load_study(tmp_path / "a.nii")


RAMP = np.linspace(0, 255, 24 * 32).round().reshape(24, 32).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", RAMP),
        ("a.PNG", np.dstack([RAMP] * 3)),
        ("a.jpg", RAMP),
        ("a.tif", RAMP),
        ("a.tiff", RAMP.astype(np.uint16) * 16),
        ("b.png", RAMP.astype(np.uint16) * 257),
    ],
)
def test_a_picture_is_one_upright_slice(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name, quality=98)
    np.testing.assert_allclose(load_study(tmp_path / name).hu, RAMP[None], atol=2 * name.endswith("jpg"))


def test_a_picture_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(RAMP)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(load_study(tmp_path / "a.png").hu[0], RAMP)


def test_the_default_window_spans_minus_1350_to_150():
    np.testing.assert_allclose(Window.of().apply(np.array([-2000, -1350, -600, 150, 900])), [0, 0, 0.5, 1, 1])


def test_a_zipped_volume_reads_the_same_in_any_form_and_not_at_all_if_its_checksum_fails(phantom, tmp_path):
    plain = save_nifti(phantom.study, tmp_path / "a.nii").read_bytes()
    second = nibabel.Nifti2Image.from_image(nibabel.load(tmp_path / "a.nii")).to_bytes()
    in_two_members = gzip.compress(plain[:5000]) + gzip.compress(plain[5000:])
    for content in (gzip.compress(second), in_two_members, gzip.compress(plain) + bytes(99)):
        (tmp_path / "b.nii.gz").write_bytes(content)
        np.testing.assert_array_equal(load_study(tmp_path / "b.nii.gz").hu, phantom.study.hu)
    whole = gzip.compress(plain)
    for place in np.random.default_rng(0).integers(20, len(whole), 20):
        (tmp_path / "b.nii.gz").write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        with pytest.raises(StudyError, match=r"b\.nii\.gz"):
            load_study(tmp_path / "b.nii.gz")
