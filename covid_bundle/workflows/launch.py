"""Training from Python. It runs the config that ``python -m monai.bundle run training`` runs."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigWorkflow
from monai.bundle.utils import merge_kv

from covid_bundle import formats, processes
from covid_bundle.errors import CovidBundleError, SettingError, causes, first_line
from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.settings import CALL, SCOPES
from covid_bundle.workflows.fine_tuning import inherited_settings

PathLike = str | os.PathLike[str]


def train(
    data: PathLike,
    output: PathLike | None = None,
    *,
    recipe: PathLike | None = None,
    resume: bool = False,
    **settings: Any,
) -> Path:
    """Train a model, and return its bundle.

    Args:
        data: a cohort table, a Decathlon-style list, or a folder with one subfolder a class.
        output: the run's folder; by default a new one in ``runs/``.
        recipe: the name of one of ours, or a YAML or JSON file.
        resume: go on with the run in ``output``, under its own settings.
        settings: any of docs/training.md, or any other id of the config, such as ``network_def``.

    Raises:
        CovidBundleError: for whatever the caller can put right.
    """
    try:
        (bundle,) = training_workflow(data, output, recipe=recipe, resume=resume, settings=settings).run()
    except RuntimeError as error:  # MONAI wraps whatever a part of a config raises
        if ours := next((cause for cause in causes(error) if isinstance(cause, CovidBundleError)), None):
            raise ours from None
        raise
    return Path(bundle)


def training_workflow(
    data: PathLike,
    output: PathLike | None,
    *,
    recipe: PathLike | None = None,
    resume: bool = False,
    settings: dict[str, Any] | None = None,
) -> ConfigWorkflow:
    """Ready to run. A resumed run keeps its own settings, and a fine-tuned model those that its weights need."""
    overrides = (_read_recipe(recipe) if recipe else {}) | (settings or {})
    if resume and output and Path(output, formats.RUN_RECORD).exists():
        overrides = _resumed(Path(output), overrides)
    if overrides.get("initial_model"):
        initial = load_model(str(overrides["initial_model"]))
        overrides = inherited_settings(initial) | overrides | {"initial_model": str(initial.root.absolute())}
    # Absolute, because a config takes text that starts with $, @ or % for code.
    overrides |= {
        "dataset_dir": str(Path(data).absolute()),
        "output_dir": output and str(Path(output).absolute()),
        "resume": resume,
    }
    if overrides.keys() - SCOPES.keys():  # a user's own parts may lie where she works, as under python -m
        sys.path.append(os.getcwd())
    configs = [str(CONFIGS / "train.json")]
    if processes.count() > 1:
        configs.append(str(CONFIGS / "multi_gpu_train.json"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="monai.bundle")  # that a config is code: this one is ours
        workflow = ConfigWorkflow(configs, run_id="training")
    for name, value in overrides.items():
        try:
            merge_kv(workflow.parser, name, value)
        except (LookupError, ValueError) as error:
            raise SettingError(f"The config has no place for {name!r}.") from error
    workflow.initialize()
    return workflow


def _resumed(run: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """How the run began, under what is asked for now."""
    record, config = formats.RUN.read(run / formats.RUN_RECORD), run / formats.RUN_CONFIG
    last_call = json.loads(config.read_bytes()) if config.exists() else {}
    began = record["settings"] | {name: value for name, value in last_call.items() if SCOPES.get(name) is CALL}
    # What is added to a list again must not find itself there.
    overlay = {name: value for name, value in record["overlay"].items() if f"+{name}" not in overrides}
    return began | overlay | overrides


def _read_recipe(recipe: PathLike) -> dict[str, Any]:
    path = Path(recipe) if Path(recipe).is_file() else RECIPES / f"{recipe}.yaml"
    if not path.is_file():
        names = ", ".join(sorted(each.stem for each in RECIPES.glob("*.yaml")))
        raise SettingError(f"There is no recipe {str(recipe)!r}; name a YAML file, or one of {names}.")
    try:
        return {str(name): value for name, value in dict(yaml.safe_load(path.read_bytes()) or {}).items()}
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise SettingError(f"{path} is not a YAML mapping of settings: {first_line(error)}.") from error
