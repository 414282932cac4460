"""The papers' networks and those that they compare with."""

from covid_bundle.networks.classifier import SliceClassifier
from covid_bundle.networks.covid_resnet import CovidResNet
from covid_bundle.networks.registry import NETWORKS, create_network
from covid_bundle.networks.separable_vgg import SVDNet, SVRNet
from covid_bundle.networks.wcnn import WCNN4

__all__ = ["NETWORKS", "WCNN4", "CovidResNet", "SVDNet", "SVRNet", "SliceClassifier", "create_network"]
