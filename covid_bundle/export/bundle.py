"""Writing a bundle: weights, TorchScript, ONNX, configs, metadata and a model card."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import nn

from covid_bundle import __version__, formats
from covid_bundle.errors import SettingError
from covid_bundle.export.tracing import write_places, write_traced
from covid_bundle.inference.model import Model, ModelInfo, StoredOutliner
from covid_bundle.locations import BUNDLE_ROOT, CONFIGS
from covid_bundle.output import atomic, require_unused, write_json, write_lines, write_text
from covid_bundle.reports.model_card import data_license, model_card, with_results
from covid_bundle.weights import load_network, network_arguments


def export_model(model: Model, output: Path, evaluation: Path | None = None) -> None:
    """Write a finished model anew from its weights, at a path that is not in use.

    ``evaluation`` is a folder that ``evaluate`` has written, whose figures go into the model card.
    """
    require_unused(output)
    outliner = model.outliner
    info = replace(model.info, outliner=outliner.info if outliner else None)
    if evaluation:
        report = formats.EVALUATION.read(evaluation / formats.EVALUATION_JSON)
        if report["model"] != info.id:
            raise SettingError(f"{evaluation} is the evaluation of another model than {info.id}.")
        info = with_results(info, report)
    if outliner and info.outliner:
        outliner = replace(outliner, info=info.outliner)
    write_bundle(info, load_network(model), model.fingerprints(), output, outliner, model.calibration_fingerprints())


def write_bundle(
    info: ModelInfo,
    network: nn.Module,
    fingerprints: Iterable[str],
    output: Path,
    outliner: StoredOutliner | None = None,
    calibration_fingerprints: Iterable[str] = (),
) -> None:
    """Write and verify the bundle beside ``output``, which it replaces only once it is whole.

    Args:
        network: with its weights, on the CPU.
        fingerprints: of the images that it was trained on.
        outliner: for a CT model. It takes the place of whichever ``info`` names.
        calibration_fingerprints: of the images that ``calibrate`` used.
    """
    info = replace(info, outliner=outliner.info if outliner else None)
    with atomic(output) as root:
        metadata = write_description(info, root)
        (root / formats.WEIGHTS).parent.mkdir(parents=True)
        torch.save(network.state_dict(), root / formats.WEIGHTS)
        write_traced(network, info.preprocessing.input_shape, root / formats.TORCHSCRIPT, root / formats.ONNX, metadata)
        write_lines(root / formats.FINGERPRINTS, fingerprints)
        write_places(network, info.preprocessing.input_shape, root / formats.HEAT_ONNX)
        if outliner:
            outliner.copy_to(root)
        if info.calibrated_on:
            write_lines(root / formats.CALIBRATION_FINGERPRINTS, calibration_fingerprints)


def write_description(info: ModelInfo, root: Path) -> dict[str, Any]:
    """All of a bundle but its models. Returns the metadata."""
    metadata = _metadata(info)
    write_json(root / formats.METADATA, metadata)
    _write_configs(info, root / "configs")
    write_text(root / formats.MODEL_CARD, model_card(info))
    write_text(root / formats.DATA_LICENSE, data_license(info))
    shutil.copyfile(BUNDLE_ROOT / "LICENSE", root / "LICENSE")
    return metadata


def _read(name: str) -> dict[str, Any]:
    return dict(json.loads((CONFIGS / name).read_bytes()))


def _write_configs(info: ModelInfo, folder: Path) -> None:
    """MONAI's tools build ``network_def`` with no data and from any folder, so in each config it stands by itself."""
    scoring: dict[str, Any]
    if info.own_network is None:
        scoring = {"network_def": {"_target_": "covid_bundle.networks.SliceClassifier", **network_arguments(info)}}
    else:  # scoring goes through its TorchScript, and so works where the user's code is missing
        scoring = info.own_network | {"network": "$weights.place_network(weights.load_network(@loaded_model), @device)"}
    fine_tuning = {
        **info.training.settings.stored(),
        **(info.own_network or {}),
        "num_classes": len(info.classes),
        "pretrained": False,
        "initial_model": "@bundle_root",
        "model_card": {},
    }
    for name, changes in {"inference.json": scoring, "evaluate.json": scoring, "train.json": fine_tuning}.items():
        config = _read(name)
        imports = list(dict.fromkeys([*config["imports"], *changes.get("imports", ())]))
        write_json(folder / name, config | changes | {"imports": imports})
    for name in ("logging.conf", "multi_gpu_train.json"):
        shutil.copyfile(CONFIGS / name, folder / name)


def _metadata(info: ModelInfo) -> dict[str, Any]:
    metadata = _read("metadata.json")
    data_format, preprocessing = metadata["network_data_format"], info.preprocessing
    data_format["inputs"]["image"] |= {
        "spatial_shape": list(preprocessing.input_shape),
        "modality": {"ct": "CT", "xray": "CR"}[preprocessing.modality],
    }
    data_format["outputs"]["pred"] |= {
        "num_channels": len(info.classes),
        "channel_def": {str(index): name for index, name in enumerate(info.classes.names)},
    }
    libraries = {name: version(name) for name in metadata["required_packages_version"] if name != "covid_bundle"}
    return metadata | {
        "monai_version": version("monai"),
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
        "required_packages_version": {"covid_bundle": __version__, **libraries},
        "eval_metrics": {name: value for name, value in info.training.best.items() if name.startswith("val_")},
        formats.METADATA_KEY: info.to_dict(),
    }
