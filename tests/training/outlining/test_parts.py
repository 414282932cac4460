import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from covid_bundle.cohort.table import read_cases
from covid_bundle.errors import CohortError
from covid_bundle.imaging.outlining.framing import network_input
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.settings import Settings
from covid_bundle.training.outlining import (
    ChestView,
    MaskedSampler,
    MaskedSlices,
    OutlineAugmentation,
    PartialLabelLoss,
)
from covid_bundle.training.outlining.cache import prepare_masked
from covid_bundle.training.outlining.loss import UNKNOWN
from tests.masks import SHAPE, save_mask, write_masked_cohort


@pytest.fixture
def cases(tmp_path):
    """With both masks, with lesions alone, and with lungs alone."""
    return read_cases(write_masked_cohort(tmp_path, 3), labelled=False)


def slices_of(cases):
    return MaskedSlices(prepare_masked(cases)[0])


def test_nothing_is_learned_from_a_mask_that_is_unknown(cases):
    dataset = slices_of(cases)
    _, targets = ChestView(64)(default_collate([dataset[index] for index in (6, 18, 30)]))
    logits = torch.zeros_like(targets, requires_grad=True)
    PartialLabelLoss()(logits, targets).backward()
    assert logits.grad[0].all() and logits.grad[2, 0].all() and not logits.grad[2, 1].any()
    lesions = targets[1, 1] > 0.5
    assert lesions.any() and torch.equal(logits.grad[1, 0] < 0, lesions)  # but a lesion is known to be lung
    assert (targets[1, 0][~lesions] == UNKNOWN).all()


def test_augmentation_moves_the_masks_with_the_image(cases):
    torch.manual_seed(0)
    settings = Settings(image_size=96, gamma=0, noise=0, sharpness=0)
    images, targets = OutlineAugmentation(settings)(default_collate([slices_of(cases)[6]] * 16))
    aerated = (targets[:, 0] > 0.99) & (targets[:, 1] < 0.01)
    assert (images[:, 0][aerated] < network_input(np.array(-600.0)).item()).float().mean() > 0.9
    assert (targets[0, 0] - targets[1:, 0]).abs().mean() > 0.05


def test_training_sees_a_slice_as_prediction_does(cases):
    phantom = make_phantom(0, lesion_share=0.7, shape=SHAPE)
    outliner = stored_outliner()
    predicted = network_input(outliner(phantom.study.hu, phantom.study.spacing).hu[6].astype(np.float32))
    trained, _ = ChestView(outliner.size)(default_collate([slices_of(cases)[6]]))
    assert np.corrcoef(predicted.ravel(), trained.ravel())[0, 1] > 0.9  # their boxes may differ by a pixel


def test_studies_are_drawn_by_their_weights(cases):
    for case, weight in zip(cases, ("0,5", "1.5", "3"), strict=True):
        case.columns["sampling_weight"] = weight
    sampler = MaskedSampler(dataset=slices_of(cases * 100), seed=0, slices_per_study=10)
    assert np.bincount(np.array(list(sampler)) // 12 % 3) / 3000 == pytest.approx([0.1, 0.3, 0.6], abs=0.03)
    cases[0].columns["sampling_weight"] = "heavy"
    with pytest.raises(CohortError, match=r"0\.nii has the sampling_weight 'heavy'"):
        MaskedSampler(dataset=slices_of(cases), seed=0, slices_per_study=10)


def test_a_corrected_mask_is_not_served_from_the_cache(cases):
    assert max(prepare_masked(cases)[0][0].marks) == 2
    phantom = make_phantom(0, shape=SHAPE)
    save_mask(phantom, phantom.lesions, cases[0].masks["lesion_mask"])
    assert max(prepare_masked(cases)[0][0].marks) == 1
