"""Running the training config from Python, as ``python -m monai.bundle run training`` does."""

import json
import warnings
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigWorkflow

from covid_bundle.errors import SettingError, first_line
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.training.run import CONFIG
from covid_bundle.workflows.settings import Settings


def launch_training(
    data: Path,
    output: Path | None,
    *,
    recipe: str | None = None,
    resume: bool = False,
    settings: dict[str, Any] | None = None,
) -> None:
    """A resumed run keeps its own settings, so they need not be given again."""
    known = list(Settings.model_fields)
    overrides = (_read_recipe(recipe) if recipe else {}) | (settings or {})
    if unknown := [name for name in settings or () if name not in known]:
        raise SettingError(f"There is no setting {unknown[0]!r}; choose from {', '.join(known)}.")
    if resume and output and (output / CONFIG).exists():
        began = json.loads((output / CONFIG).read_bytes())
        overrides = {name: began[name] for name in known if name in began} | overrides
    # Absolute, because a config takes text that starts with $, @ or % for code.
    overrides |= {
        "dataset_dir": str(data.absolute()),
        "output_dir": output and str(output.absolute()),
        "resume": resume,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="monai.bundle")  # that a config is code: this one is ours
        workflow = ConfigWorkflow(str(CONFIGS / "train.json"), run_id="training", **overrides)
    workflow.initialize()
    workflow.run()


def _read_recipe(recipe: str) -> dict[str, Any]:
    path = Path(recipe) if Path(recipe).is_file() else RECIPES / f"{recipe}.yaml"
    if not path.is_file():
        names = ", ".join(sorted(each.stem for each in RECIPES.glob("*.yaml")))
        raise SettingError(f"There is no recipe {recipe!r}; name a YAML file, or one of {names}.")
    try:
        return dict(yaml.safe_load(path.read_bytes()) or {})
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise SettingError(f"{path} is not a YAML mapping of settings: {first_line(error)}.") from error
