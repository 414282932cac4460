"""The settings of a training config: its plain values, as against its components."""

import json
from typing import Any

from covid_bundle.locations import CONFIGS

# These belong to one machine or one call. They say nothing of the model, and a path must never enter one.
LOCAL_SETTINGS = ("dataset_dir", "output_dir", "cache_dir", "initial_model", "resume")


def default_settings() -> dict[str, Any]:
    def is_plain(value: Any) -> bool:
        return not any(mark in json.dumps(value) for mark in ('"$', '"@', '"_target_"'))

    return {key: value for key, value in json.loads((CONFIGS / "train.json").read_bytes()).items() if is_plain(value)}


def portable_settings(config: dict[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in default_settings() if key in config and key not in LOCAL_SETTINGS}
