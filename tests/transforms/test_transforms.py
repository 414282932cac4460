import numpy as np
import pytest
import torch
from monai import transforms as stock
from monai.data import DataLoader, Dataset

from covid_bundle import transforms as ours
from covid_bundle.errors import NoLungError, SettingError
from covid_bundle.imaging import Preprocessing, find_scan, prepare
from covid_bundle.inference import load_model
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import save_nifti


@pytest.fixture
def path(phantom, tmp_path):
    return save_nifti(phantom.study, tmp_path / "study.nii", "RIA")


def assert_equals_what_models_see(slices, path):
    expected = prepare(find_scan(path), Preprocessing(image_size=48))
    np.testing.assert_allclose(slices[:, 0] * 255, expected.images, atol=0.501)
    np.testing.assert_array_equal(slices.meta["slice_index"], np.flatnonzero(expected.informative))
    np.testing.assert_allclose(slices.meta["z_mm"], expected.study.z_mm[expected.informative], atol=1e-3)


@pytest.mark.parametrize("load", [ours.LoadStudy(), stock.LoadImage(ensure_channel_first=True)])
def test_the_array_forms_give_what_models_see(path, load):
    steps = [load, ours.DropNonInformativeSlices(), ours.CropToLungs(), ours.WindowCT(), ours.ExtractSlices(48)]
    assert_equals_what_models_see(stock.Compose(steps)(path), path)


def test_the_dictionary_forms_give_it_in_another_order_and_beside_monais_own(path):
    steps = [
        ours.LoadStudyd("image"),
        ours.FindLungsd("image"),
        ours.WindowCTd("image"),
        ours.CropToLungsd("image"),
        ours.DropNonInformativeSlicesd("image"),
        stock.Orientationd("image", "RAI", labels=None),
        ours.ExtractSlicesd("image", 48),
    ]
    dataset = Dataset([{"image": path, "label": 1}], stock.Compose(steps))
    assert_equals_what_models_see(dataset[0]["image"], path)
    assert next(iter(DataLoader(dataset)))["image"].shape[2:] == (1, 48, 48)


def test_a_mask_lies_on_the_grid_of_its_image(path):
    image = stock.LoadImage(ensure_channel_first=True)(path)
    mask = ours.FindLungs()(image)
    assert mask.shape == image.shape
    assert -900 < image[mask > 0].mean() < -700


def test_a_crop_keeps_its_place_in_the_patient(path):
    whole = ours.LoadStudy()(path)
    crop = ours.CropToLungs()(ours.DropNonInformativeSlices()(whole))
    corner = torch.linalg.solve(whole.affine, crop.affine[:, 3])[:3].round().int()
    assert corner.all()
    assert torch.equal(whole[0, corner[0], corner[1], corner[2] : corner[2] + 9], crop[0, 0, 0, :9])


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_windowing_takes_presets_and_plain_arrays(convert):
    windowed = ours.WindowCT("soft_tissue", width=200)(convert([-60, 40, 90]))
    assert type(windowed) is type(convert([0]))
    np.testing.assert_allclose(windowed, [0, 0.5, 0.75])


def test_misuse_is_explained(path):
    image = ours.LoadStudy()(path)
    with pytest.raises(SettingError, match="before WindowCT"):
        ours.CropToLungs()(ours.WindowCT()(image))
    with pytest.raises(NoLungError):
        ours.DropNonInformativeSlices()(image[:, :2])


def test_a_models_input_is_made_exactly_of_a_thin_series(tmp_path):
    path = save_nifti(make_phantom(3, shape=(200, 64, 80)).study, tmp_path / "thin.nii")
    prepared = PreparedStudy.of(find_scan(path), load_model())
    exact = ours.ModelInput()(path)
    np.testing.assert_array_equal(exact[:, 0], prepared.images / np.float32(255))
    assert set(np.diff(exact.meta["slice_index"])) == {2}
    steps = [ours.LoadStudy(3), ours.DropNonInformativeSlices(), ours.CropToLungs(), ours.WindowCT(width=1000)]
    by_steps = stock.Compose([*steps, ours.ExtractSlices(160)])(path)
    np.testing.assert_allclose(by_steps, exact, atol=0.501 / 255)
    np.testing.assert_array_equal(by_steps.meta["slice_index"], exact.meta["slice_index"])
