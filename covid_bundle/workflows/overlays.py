"""What recipes and overrides have made of train.json."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from covid_bundle.locations import CONFIGS
from covid_bundle.settings import SCOPES, Settings, unknown_setting

Config = Mapping[str, Any]

REFERENCE = re.compile(r"[@%]#*(\w+)")
MONAIS_OWN = ("save_execute_config",)  # its experiment tracking adds this
OF_ONE_CALL = ("bundle_root", "device", "train#trainer#network")  # a resumed run may be on another machine
NEAR = 0.8  # difflib's likeness of a name to one that it may be a slip for


def refuse_unknown_ids(config: Config) -> None:
    """An id of the user's own must be referred to, or be something to run; else it is a setting that does nothing."""
    known, referred_to = [*_base(), *MONAIS_OWN], set(_references(config))
    for name, value in config.items():
        if name in known or name in referred_to:
            continue
        if not _is_code(value) or get_close_matches(name, known, cutoff=NEAR):
            raise unknown_setting(name, known)


def overlay_of(config: Config) -> dict[str, Any]:
    """The ids, other than settings, that make train.json into this config."""
    if "settings" not in config:  # none is running, or one of format 1, whose wiring is not to be passed on
        return {}
    changes = dict(_changes(config, _base(), ""))
    return {name: value for name, value in changes.items() if name not in SCOPES and name not in OF_ONE_CALL}


def own_network(config: Config, settings: Settings, class_count: int) -> dict[str, Any]:
    """``network_def`` and the ids that it refers to, so that it can be built without data.

    Empty if that cannot be done, or would put a path into a model.
    """
    values = settings.stored() | {"num_classes": class_count}
    available = {name: value for name, value in config.items() if name not in _base()} | values
    definition = {"network_def": config.get("network_def")}
    while missing := set(_references(definition)) - set(definition):
        if not missing <= set(available):
            return {}
        definition |= {name: available[name] for name in sorted(missing)}
    definition["imports"] = [line for line in config.get("imports", ()) if line not in _base()["imports"]]
    portable = all(_is_portable(leaf) for leaf in _leaves(definition))
    return definition if portable and definition["network_def"] else {}


def _base() -> dict[str, Any]:
    return dict(json.loads((CONFIGS / "train.json").read_bytes()))


def _changes(config: Config, base: Config, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        before = base.get(name)
        if prefix + name in SCOPES or (name in base and value == before):
            continue
        same_part = isinstance(value, dict) and isinstance(before, dict) and before.keys() <= value.keys()
        if same_part and value.get("_target_") == base[name].get("_target_"):
            yield from _changes(value, base[name], f"{prefix}{name}#")
        else:
            yield prefix + name, value


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(each)
    else:
        yield value


def _references(value: Any) -> Iterator[str]:
    for leaf in _leaves(value):
        if isinstance(leaf, str) and leaf.startswith(("@", "%", "$")):
            yield from REFERENCE.findall(leaf)


def _is_code(value: Any) -> bool:
    if isinstance(value, dict):
        return "_target_" in value
    return any(isinstance(leaf, str) and leaf.startswith(("$", "@")) for leaf in _leaves(value))


def _is_portable(leaf: Any) -> bool:
    if isinstance(leaf, str):
        return not re.search(r"[/\\]\w", leaf) and not os.path.isfile(leaf)
    return leaf is None or isinstance(leaf, int | float)
