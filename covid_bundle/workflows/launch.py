"""Running the training config from Python, as ``python -m monai.bundle run training`` does."""

import json
import warnings
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigWorkflow

from covid_bundle import processes
from covid_bundle.errors import SettingError, first_line
from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.training.run import CONFIG, IMPLIED_SETTINGS
from covid_bundle.workflows.fine_tuning import inherited_settings
from covid_bundle.workflows.settings import Settings


def training_workflow(
    data: Path,
    output: Path | None,
    *,
    recipe: str | None = None,
    resume: bool = False,
    settings: dict[str, Any] | None = None,
) -> ConfigWorkflow:
    """Ready to run. A resumed run keeps its own settings, and a fine-tuned model those that its weights need."""
    known = list(Settings.model_fields)
    overrides = (_read_recipe(recipe) if recipe else {}) | (settings or {})
    if unknown := [name for name in settings or () if name not in known]:
        raise SettingError(f"There is no setting {unknown[0]!r}; choose from {', '.join(known)}.")
    if resume and output and (output / CONFIG).exists():
        began = IMPLIED_SETTINGS | json.loads((output / CONFIG).read_bytes())
        overrides = {name: began[name] for name in known if name in began} | overrides
    if overrides.get("initial_model"):
        initial = load_model(str(overrides["initial_model"]))
        overrides = inherited_settings(initial) | overrides | {"initial_model": str(initial.root.absolute())}
    # Absolute, because a config takes text that starts with $, @ or % for code.
    overrides |= {
        "dataset_dir": str(data.absolute()),
        "output_dir": output and str(output.absolute()),
        "resume": resume,
    }
    configs = [CONFIGS / "train.json", *[CONFIGS / "multi_gpu_train.json"] * (processes.count() > 1)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="monai.bundle")  # that a config is code: this one is ours
        workflow = ConfigWorkflow(list(map(str, configs)), run_id="training", **overrides)
    workflow.initialize()
    return workflow


def _read_recipe(recipe: str) -> dict[str, Any]:
    path = Path(recipe) if Path(recipe).is_file() else RECIPES / f"{recipe}.yaml"
    if not path.is_file():
        names = ", ".join(sorted(each.stem for each in RECIPES.glob("*.yaml")))
        raise SettingError(f"There is no recipe {recipe!r}; name a YAML file, or one of {names}.")
    try:
        return dict(yaml.safe_load(path.read_bytes()) or {})
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise SettingError(f"{path} is not a YAML mapping of settings: {first_line(error)}.") from error
