"""List the settings of covid_bundle/settings.py in configs/train.json, each with its default.

python -m scripts.write_settings
"""

import json
from dataclasses import asdict
from typing import Any

from covid_bundle.locations import CONFIGS
from covid_bundle.output import write_json
from covid_bundle.settings import Settings

TRAIN = CONFIGS / "train.json"


def with_settings(config: dict[str, Any]) -> dict[str, Any]:
    """``settings`` checks them all, and the parts take their values from there."""
    defaults = json.loads(json.dumps(asdict(Settings()))) | {"model_card": {}}
    checked = {"_target_": "covid_bundle.settings.Settings.checked"} | {name: f"@{name}" for name in defaults}
    listed_before = {*config["settings"], "settings"}
    wiring = {name: value for name, value in config.items() if name not in listed_before}
    opening = {name: wiring.pop(name) for name in ("imports", "bundle_root", "device")}
    return opening | defaults | {"settings": checked} | wiring


if __name__ == "__main__":
    write_json(TRAIN, with_settings(json.loads(TRAIN.read_bytes())))
