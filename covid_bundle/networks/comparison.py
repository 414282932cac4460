"""The networks to compare with, as timm, torchvision and MONAI build them."""

from typing import Any

import timm
import torchvision
from torch import nn

from covid_bundle.errors import SettingError
from covid_bundle.networks.imagenet import imagenet_weights

TIMM_NAMES = {
    "densenet121": "densenet121.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "inception_v3": "inception_v3.tv_in1k",
    "inception_v4": "inception_v4.tf_in1k",
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
    "resnet18": "resnet18.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnext50": "resnext50_32x4d.a1h_in1k",
    "vgg11_bn": "vgg11_bn.tv_in1k",
    "vgg16": "vgg16.tv_in1k",
    "xception": "legacy_xception.tf_in1k",
}


def timm_network(
    timm_name: str,
    in_channels: int,
    num_classes: int,
    *,
    pretrained: bool = False,
    image_size: int | None = None,
    **arguments: Any,
) -> nn.Module:
    """``image_size`` matters only to those that are built for one size, as transformers are."""
    known = timm.get_pretrained_cfg(timm_name)
    if image_size and known and known.fixed_input_size:
        arguments.setdefault("img_size", image_size)
    if pretrained:
        arguments["pretrained_cfg_overlay"] = {"file": str(imagenet_weights(timm_name)), "custom_load": False}
    return timm.create_model(timm_name, pretrained, in_chans=in_channels, num_classes=num_classes, **arguments)


def densenet121_3d(in_channels: int, num_classes: int, **arguments: Any) -> nn.Module:
    """MONAI's, for the lungs as one volume."""
    from monai.networks.nets import DenseNet121  # here, since MONAI is slow to load

    return DenseNet121(spatial_dims=3, in_channels=in_channels, out_channels=num_classes, **arguments)


def googlenet(in_channels: int, num_classes: int) -> nn.Module:
    """GoogLeNet without its auxiliary heads, so that it returns logits alone like the others."""
    if in_channels != 3:
        raise SettingError(f"GoogLeNet takes 3 channels, not {in_channels}.")
    return torchvision.models.GoogLeNet(num_classes, aux_logits=False, init_weights=True)
