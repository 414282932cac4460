"""Writing a bundle: weights, TorchScript, ONNX, configs, metadata and a model card."""

import json
import shutil
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from covid_bundle import __version__
from covid_bundle.errors import SettingError
from covid_bundle.export.formats import write_formats
from covid_bundle.inference.model import (
    FINGERPRINTS,
    METADATA,
    METADATA_KEY,
    ONNX,
    TORCHSCRIPT,
    WEIGHTS,
    Model,
    ModelInfo,
)
from covid_bundle.locations import BUNDLE_ROOT, CONFIGS
from covid_bundle.output import atomic, require_unused, write_json, write_text
from covid_bundle.reports.model_card import model_card, with_results
from covid_bundle.training.run import IMPLIED_SETTINGS
from covid_bundle.weights import build_network, load_weights, network_arguments


def export_model(model: Model, output: Path, evaluation: Path | None = None) -> None:
    """Write a finished model anew from its weights, at a path that is not in use.

    ``evaluation`` is a folder that ``evaluate`` has written, whose figures go into the model card.
    """
    require_unused(output)
    info = model.info
    if evaluation:
        report = json.loads((evaluation / "evaluation.json").read_bytes())
        if report["model"] != info.id:
            raise SettingError(f"{evaluation} is the evaluation of another model than {info.id}.")
        info = with_results(info, report)
    write_bundle(info, model.file(WEIGHTS), model.fingerprints(), output)


def write_bundle(info: ModelInfo, weights: Path, fingerprints: Iterable[str], output: Path) -> None:
    """Write and verify the bundle beside ``output``, which it replaces only once it is whole."""
    network = load_weights(build_network(info), weights)
    metadata = _metadata(info)
    with atomic(output) as root:
        for folder in ("models", "configs"):
            (root / folder).mkdir(parents=True)
        torch.save(network.state_dict(), root / WEIGHTS)
        write_formats(network, info.preprocessing.image_size, root / TORCHSCRIPT, root / ONNX, metadata)
        write_text(root / FINGERPRINTS, "".join(f"{fingerprint}\n" for fingerprint in sorted(set(fingerprints))))
        write_json(root / METADATA, metadata)
        _write_configs(info, root / "configs")
        write_text(root / "docs" / "README.md", model_card(info))
        shutil.copyfile(BUNDLE_ROOT / "LICENSE", root / "LICENSE")


def _read(name: str) -> dict[str, Any]:
    return dict(json.loads((CONFIGS / name).read_bytes()))


def _write_configs(info: ModelInfo, folder: Path) -> None:
    """MONAI's tools build ``network_def`` with no data and from any folder, so in each config it stands by itself."""
    network_def = {"_target_": "covid_bundle.networks.SliceClassifier", **network_arguments(info)}
    for name in ("inference.json", "evaluate.json"):
        write_json(folder / name, _read(name) | {"network_def": network_def})
    fine_tuning = {
        "num_classes": len(info.classes),
        "pretrained": False,
        "initial_model": "@bundle_root",
        "model_card": {},
    }
    write_json(folder / "train.json", _read("train.json") | IMPLIED_SETTINGS | info.training["settings"] | fine_tuning)
    for name in ("logging.conf", "multi_gpu_train.json"):
        shutil.copyfile(CONFIGS / name, folder / name)


def _metadata(info: ModelInfo) -> dict[str, Any]:
    metadata = _read("metadata.json")
    metadata.pop(METADATA_KEY, None)
    formats = metadata["network_data_format"]
    size, modality = info.preprocessing.image_size, info.preprocessing.modality
    formats["inputs"]["image"] |= {"spatial_shape": [size, size], "modality": {"ct": "CT", "xray": "CR"}[modality]}
    formats["outputs"]["pred"] |= {
        "num_channels": len(info.classes),
        "channel_def": {str(index): name for index, name in enumerate(info.classes.names)},
    }
    libraries = {name: version(name) for name in metadata["required_packages_version"] if name != "covid_bundle"}
    return metadata | {
        "monai_version": version("monai"),
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
        "required_packages_version": {"covid_bundle": __version__, **libraries},
        "eval_metrics": {name: value for name, value in info.training["best"].items() if name.startswith("val_")},
        METADATA_KEY: info.to_dict(),
    }
