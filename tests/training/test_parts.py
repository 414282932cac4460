from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ignite.engine import Engine, Events

from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.cohort import load_cohort
from covid_bundle.cohort.table import Case
from covid_bundle.imaging import Preprocessing, as_scan, prepare
from covid_bundle.inference.pooling import Pooling
from covid_bundle.phantoms.export import cohort_member
from covid_bundle.training import (
    Augmentation,
    EpochSampler,
    History,
    Schedule,
    SliceDataset,
    Validation,
    create_optimizer,
)
from covid_bundle.training.average import WeightAverage
from covid_bundle.training.first_guess import unusualness

POOLING = Pooling(Classes.of(["covid", "normal"]), 0.1)


def dataset(folder, labels, images):
    np.save(folder / "images.npy", images)
    cases = [PreparedCase(Case(folder, label), folder / "images.npy", "ct", len(images), "", "") for label in labels]
    return SliceDataset(cases, POOLING.classes)


@pytest.mark.parametrize("name", ["sgd", "adam", "adamw", "nadam", "radam"])
@pytest.mark.parametrize("centralized", [False, True])
def test_each_optimizer_descends_and_centralizes_when_asked(name, centralized):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(4, 2), torch.rand(8, 4)
    optimizer = create_optimizer(
        network=layer, optimizer_name=name, learning_rate=0.01, gradient_centralization=centralized
    )
    before = layer(inputs).square().mean()
    before.backward()
    optimizer.step()
    assert layer(inputs).square().mean() < before
    assert (layer.weight.grad.mean(1).abs().max() < 1e-6) == centralized


def rates(schedule, epochs):
    optimizer = create_optimizer(network=torch.nn.Linear(1, 1), optimizer_name="sgd", learning_rate=1)
    validation, seen = Validation([], POOLING), []
    validation.metrics_of = lambda epoch: {"val_loss": 1.0}
    trainer = Engine(lambda *_: None)
    Schedule(schedule=schedule, optimizer=optimizer, validation=validation).attach(trainer)
    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: seen.append(optimizer.param_groups[0]["lr"]))
    trainer.run([0], epochs)
    return seen


def test_the_schedules_have_their_shapes():
    assert rates("step", 21) == pytest.approx([1] * 10 + [0.9] * 10 + [0.81])
    assert rates("plateau", 7) == [1] * 5 + [0.5] * 2
    cycle = rates("one_cycle", 100)
    assert (np.argmax(cycle), round(cycle[0], 1), round(max(cycle), 2), round(cycle[-1], 3)) == (15, 0, 1, 0)


@pytest.mark.parametrize(("weighted", "share"), [(False, 0.1), (True, 0.5)])
def test_weighted_sampling_evens_out_the_classes(tmp_path, weighted, share):
    slices = dataset(tmp_path, ["covid"] * 100 + ["normal"] * 900, np.zeros((1, 2, 2), np.uint8))
    drawn = np.array(list(EpochSampler(dataset=slices, pooling=POOLING, weighted=weighted)))
    assert (drawn < 100).mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("weighted", [False, True])
def test_processes_share_one_draw_evenly(tmp_path, monkeypatch, weighted):
    slices = dataset(tmp_path, ["covid"] * 10 + ["normal"] * 91, np.zeros((1, 2, 2), np.uint8))
    sampler = EpochSampler(dataset=slices, pooling=POOLING, weighted=weighted)
    alone, shares = list(sampler), []
    for rank in range(3):
        for name, value in {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": 3, "RANK": rank}.items():
            monkeypatch.setenv(name, str(value))
        shares.append(list(sampler))
    assert [index for turn in zip(*shares, strict=True) for index in turn] == alone[:99]


class Brightness(torch.nn.Module):
    def forward(self, images):
        return images.mean((2, 3)) * torch.tensor([0, 1])


def test_late_epochs_draw_a_positive_studys_key_slices_alone(tmp_path):
    images = np.arange(20, dtype=np.uint8)[:, None, None] * np.ones((2, 2), np.uint8)
    sampler = EpochSampler(dataset=dataset(tmp_path, ["covid"], images), pooling=POOLING)
    sampler._start_epoch(
        SimpleNamespace(network=Brightness(), state=SimpleNamespace(epoch=9, max_epochs=10, device=None))
    )
    assert set(sampler) == {18, 19}


def test_the_first_guess_finds_the_lesions_of_phantoms(phantoms):
    cases = load_cohort(dataset_dir=phantoms, preprocessing=Preprocessing(image_size=32)).cases
    scores = unusualness(cases, [each.case.label == "non_covid" for each in cases])
    hits = []
    for number in range(1, 30, 2):
        phantom = cohort_member(number, 0, 0.35)
        first = prepare(as_scan(phantom.study), Preprocessing(image_size=32)).kept.argmax()
        hits.append(phantom.lesions[first + scores[number].argmax()].any())
    assert np.mean(hits) > 0.7  # chance is 0.35


def test_augmentation_changes_only_what_it_is_told_to():
    torch.manual_seed(0)
    images = torch.randint(256, (16, 1, 8, 8), dtype=torch.uint8)
    none = dict.fromkeys(("flip", "rotation_degrees", "zoom", "shift", "gamma", "sharpness", "noise"), 0)
    assert torch.equal(Augmentation(**none)({"image": images})[0], images / 255)
    flipped = Augmentation(**none | {"flip": True})({"image": images})[0]
    same, mirrored = ((flipped - each / 255).abs().amax((1, 2, 3)) < 1e-5 for each in (images, images.flip(3)))
    assert (same ^ mirrored).all()
    assert 0 < same.sum() < 16


def test_the_network_holds_the_average_between_epochs_and_trains_on_from_its_own_weights():
    network = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    network.weight.zero_()
    trainer, between = Engine(lambda *_: network.weight.add_(1)), []
    WeightAverage(network, span=1).attach(trainer)
    trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: between.append(network.weight.item()))
    trainer.run(range(4), max_epochs=2)
    assert between == pytest.approx([np.mean(range(1, 5)), np.mean(range(1, 9))])


@pytest.mark.parametrize(
    ("aucs", "kept"), [([0.9, 0.95, 0.93, 0.94], 4), ([0.9, 1, 0.999, 0.999], 4), ([0.9, 0.95, 0.94, 0.7], 3)]
)
def test_a_blip_does_not_choose_the_epoch_but_a_true_fall_does(aucs, kept):
    cases = [SimpleNamespace(case=SimpleNamespace(label=label)) for label in "ab" * 50]
    history = History(None, Validation(cases, None))
    history.epochs = [{"epoch": epoch, "val_auc": auc, "val_loss": 1 - auc} for epoch, auc in enumerate(aucs, 1)]
    assert history.best["epoch"] == kept
