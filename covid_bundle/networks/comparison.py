"""The networks that the papers compare with, as timm and torchvision build them."""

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


def timm_network(timm_name: str, in_channels: int, num_classes: int, *, pretrained: bool = False) -> nn.Module:
    return timm.create_model(
        timm_name,
        in_chans=in_channels,
        num_classes=num_classes,
        pretrained=pretrained,
        pretrained_cfg_overlay={"file": str(imagenet_weights(timm_name))} if pretrained else None,
    )


def googlenet(in_channels: int, num_classes: int) -> nn.Module:
    """GoogLeNet without its auxiliary heads, so that it returns logits alone like the others."""
    if in_channels != 3:
        raise SettingError(f"GoogLeNet takes 3 channels, not {in_channels}.")
    return torchvision.models.GoogLeNet(num_classes, aux_logits=False, init_weights=True)
