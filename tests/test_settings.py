import json
import re
from dataclasses import asdict

import pytest
from monai.bundle import ConfigWorkflow

from covid_bundle.errors import SettingError, describe_expected
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.settings import SCOPES, Preprocessing, Settings
from scripts.write_settings import with_settings
from tests.support import ROOT, run_command


def settings_of(*overlays, **overrides):
    workflow = ConfigWorkflow([str(CONFIGS / "train.json"), *map(str, overlays)], **overrides)
    workflow.initialize()
    return workflow.parser.get_parsed_content("settings")


def test_the_config_has_the_declared_defaults():
    config = json.loads((CONFIGS / "train.json").read_text())
    assert with_settings(config) == config, "run python -m scripts.write_settings"
    assert settings_of() == Settings()
    assert settings_of().preprocessing == Preprocessing()


def test_every_setting_is_documented():
    docs = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/scaling.md").read_text()
    assert [name for name in SCOPES if not re.search(rf"(`|--){name}\b", docs)] == []


@pytest.mark.parametrize("recipe", sorted(RECIPES.iterdir()), ids=lambda path: path.stem)
def test_every_recipe_changes_only_what_exists(recipe):
    assert settings_of(recipe) != Settings()


def test_what_is_stored_comes_back_and_holds_no_path():
    settings = Settings.checked(dataset_dir="ward7", seed="3", model_card={"known_failures": ["few children"]})
    stored = json.dumps(settings.stored())
    assert "ward7" not in stored
    assert asdict(Settings.from_stored(json.loads(stored))) == asdict(settings) | {"dataset_dir": None}


@pytest.mark.parametrize(
    "values",
    [
        {"image_size": 8},
        {"learning_rate": "nan"},
        {"top_fraction": 0},
        {"model_card": {"term": ""}},
        {"volume_depth": 16, "modality": "xray"},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused_by_name(values):
    with pytest.raises(SettingError, match=next(iter(values))):
        Settings.checked(**values)


@pytest.mark.parametrize(
    ("line", "nearest"),
    [("learning_rte: 0.1", "learning_rate"), ("netwrk_def: {_target_: torch.nn.Identity}", "network_def")],
)
def test_a_misspelt_name_is_refused_with_the_nearest_on_every_way_in(tmp_path, line, nearest):
    (recipe := tmp_path / "mine.yaml").write_text(line)
    name, _, value = line.partition(": ")
    for option in (f"--recipe={recipe}", f"--set={name}={value}"):
        outcome = run_command("train", tmp_path, option)
        assert (outcome.exit_code, f"no setting {name!r}; the nearest is {nearest!r}" in outcome.stderr) == (2, True)
    for way in ({"overlays": [recipe], "overrides": {}}, {"overlays": [], "overrides": {name: 1}}):
        with pytest.raises(RuntimeError) as caught:
            settings_of(*way["overlays"], **way["overrides"])
        assert nearest in describe_expected(caught.value)


def test_a_recipe_may_define_ids_that_the_config_refers_to(tmp_path):
    (recipe := tmp_path / "mine.yaml").write_text("base_rate: 0.25\nlearning_rate: $@base_rate * 2")
    assert settings_of(recipe).learning_rate == 0.5
