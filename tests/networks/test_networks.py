import numpy as np
import pytest
import pywt
import timm
import torch
from monai.bundle import ConfigParser

from covid_bundle.errors import SettingError
from covid_bundle.export.tracing import write_traced
from covid_bundle.networks import NETWORKS, SliceClassifier, create_network
from covid_bundle.networks.covid_resnet import TRUNK_WEIGHTS
from covid_bundle.networks.imagenet import imagenet_weights
from covid_bundle.networks.registry import OUTLINING_NETWORKS, VOLUME_NETWORKS
from covid_bundle.networks.wcnn import HaarApproximation, haar_transform
from tests.support import run_python

OUR_OWN = ("covid_resnet", "wcnn4", "svrnet", "svdnet", "lesion_net")
ABLATIONS = {
    ("plain", False): 11_177_538,
    ("plain", True): 11_217_618,
    ("res_a", False): 11_266_618,
    ("res_a", True): 11_306_698,
    ("res_b", False): 11_355_698,
    ("res_b", True): 11_395_778,
    ("res_c", False): 11_355_698,
    ("res_c", True): 11_395_778,
}
VARIANTS = [
    *((name, {}) for name in NETWORKS if name not in OUTLINING_NETWORKS),
    *(("covid_resnet", {"block": block, "mfca": mfca}) for block, mfca in list(ABLATIONS)[:-1]),
    ("wcnn4", {"pooling": "approximation"}),
    ("wcnn4", {"pooling": "max", "kernel_size": 5, "pooled_stages": 4}),
]


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize(("name", "arguments"), VARIANTS, ids=str)
def test_each_network_gives_logits_and_learns_in_every_parameter(name, arguments, tmp_path):
    size = 96 if name.startswith("inception") else 64
    network = SliceClassifier(name=name, num_classes=3, image_size=size, arguments=arguments)
    torch.manual_seed(0)
    with torch.no_grad():
        for each in network.parameters():  # some start at zero, which would hide the layers before them
            each += 0.01 * torch.randn_like(each)
    logits = network(torch.rand(2, 1, *[size] * (3 if name in VOLUME_NETWORKS else 2)))
    assert logits.shape == (2, 3)
    logits.square().sum().backward()
    # An attention's two hidden units may both be off for two images, but no convolution may be without a gradient.
    assert [key for key, each in network.named_parameters() if each.ndim > 2 and not each.grad.any()] == []
    assert np.mean([bool(each.grad.any()) for each in network.parameters()]) > 0.8
    assert [
        key for key, each in network.named_parameters() if each.grad is None or not each.grad.isfinite().all()
    ] == []
    if name in OUR_OWN and not arguments:
        write_traced(
            network, (size, size), tmp_path / "model.ts", tmp_path / "model.onnx", {}
        )  # which compares the outputs
        images = torch.rand(3, 1, size, size)
        torch.testing.assert_close(torch.jit.script(network)(images), network(images))


@pytest.mark.parametrize(("ablation", "published"), ABLATIONS.items(), ids=str)
def test_each_ablation_has_its_published_size(ablation, published):
    assert parameters(create_network("covid_resnet", 3, 2, block=ablation[0], mfca=ablation[1])) == published


@pytest.mark.parametrize(
    ("name", "classes", "arguments", "published", "tolerance"),
    [
        ("covid_resnet", 2, {}, 11_395_778, 0),
        ("wcnn4", 3, {}, 4_610_531, 0.0011),
        ("wcnn4", 3, {"kernel_size": 5, "pooled_stages": 4}, 17.9e6, 0.005),
        ("svrnet", 2, {}, 5.65e6, 0.02),
        ("svdnet", 2, {}, 6.57e6, 0.02),
    ],
)
def test_each_network_has_its_papers_size(name, classes, arguments, published, tolerance):
    assert parameters(create_network(name, 3, classes, **arguments)) == pytest.approx(published, rel=tolerance)


def test_the_haar_transform_is_pywavelets():
    x = torch.rand(2, 3, 8, 12)
    approximation, details = pywt.dwt2(x.numpy(), "haar")
    np.testing.assert_allclose(torch.stack(haar_transform(x)), [approximation, *details], atol=1e-6)
    np.testing.assert_allclose(HaarApproximation()(x), approximation, atol=1e-6)


@pytest.mark.parametrize("block", ["res_a", "res_c"])
def test_a_pretrained_trunk_starts_as_imagenets_resnet18(block):
    images = torch.rand(1, 3, 64, 64)
    weights = {"file": imagenet_weights(TRUNK_WEIGHTS)}
    resnet = timm.create_model(TRUNK_WEIGHTS, pretrained=True, pretrained_cfg_overlay=weights)
    expected = resnet.eval().forward_features(images)
    ours = create_network("covid_resnet", block=block, pretrained=True).eval().forward_features(images)[-1]
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_weights_are_downloaded_under_a_timeout_of_decades(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    outcome = run_python(
        "-c", f"from covid_bundle.networks import imagenet; imagenet.imagenet_weights({TRUNK_WEIGHTS!r})"
    )
    assert list(tmp_path.rglob("model.safetensors")), outcome.stderr


def test_a_network_can_be_a_configs_target():
    config = {"network": {"_target_": "covid_bundle.networks.CovidResNet", "in_channels": 1, "num_classes": 4}}
    assert ConfigParser(config).get_parsed_content("network")(torch.rand(2, 1, 32, 32)).shape == (2, 4)


@pytest.mark.parametrize(
    "call", [{"name": "resnet19"}, {"name": "wcnn4", "blocks": 2}, {"name": "wcnn4", "image_size": 100}]
)
def test_a_wrong_name_or_argument_is_explained(call):
    with pytest.raises(SettingError):
        create_network(**call)
