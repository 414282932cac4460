"""Reading what MONAI does not hand to a config's code: where that config lies, and which ids it has.

MONAI passes a component only the ids that it names, so a misspelt one, which nothing names, would go unseen. Its
parser is among the callers, and this is the one place that looks there. Nothing is changed through it, and training
does not need it: ``train`` takes its settings as an argument.
"""

import inspect
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow


def bundle_root() -> str:
    """The bundle whose config is running, so that an exported one finds its own model from any folder."""
    workflow = _caller(ConfigWorkflow)
    return str(Path(workflow.config_root_path).resolve().parent) if workflow else "."


def running_config() -> dict[str, Any]:
    """The config as it is written, with its overlays and overrides merged. Empty if none is running."""
    parser = _caller(ConfigParser)
    return {name: value for name, value in parser.get().items() if name != parser.meta_key} if parser else {}


def running_value(name: str) -> Any:
    """What an id of the running config has become."""
    parser = _caller(ConfigParser)
    assert parser is not None, "only a config may call this"
    return parser.get_parsed_content(name)


def _caller[T](kind: type[T]) -> T | None:
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(found := frame.f_locals.get("self"), kind):
            return found
        frame = frame.f_back
    return None
