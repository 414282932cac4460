"""What earlier releases stored still opens whole.

Each archive holds what a release wrote for these commands, less the phantoms and files that nothing opens again:

    covid-bundle phantom phantoms
    covid-bundle train phantoms/cohort.csv --recipe phantom --output run --set ...   # run/run.json has the settings
    covid-bundle predict phantoms/studies/001 phantoms/studies/002 --model run --output results
    covid-bundle evaluate run phantoms/cohort.csv --output evaluation
"""

import json
import shutil
from pathlib import Path

import monai.bundle
import pytest

from covid_bundle import Predictor, formats
from covid_bundle.caveats import PHANTOMS
from covid_bundle.errors import describe_expected
from covid_bundle.inference import Result, load_model
from tests.support import assert_same_result, json_lines, read_rows, run_command

format_1_only = pytest.mark.parametrize("old", ["0.2.0"], indirect=True)


@pytest.fixture(params=["0.2.0", "0.3.0"])
def old(request, phantoms, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"release_{request.param}.tar.xz"), tmp_path, filter="data")
    (tmp_path / "phantoms").symlink_to(phantoms)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stored_results():
    return [json.loads(path.read_text()) for path in sorted(Path("results").glob("00[12]-*.json"))[:2]]


def run_config(name, data, **settings):
    config = f"run/bundle/configs/{name}.json"
    monai.bundle.run(config_file=config, dataset_dir=data, output_dir=f"by_{name}", **settings)
    return Path(f"by_{name}")


def test_its_model_gives_its_results_also_once_it_is_exported_anew(old):
    assert run_command("export", "run", "--output", "anew", "--evaluation", "evaluation").exit_code == 0
    for model in ("run", "anew"):
        info = load_model(model).info
        assert (info.caveats, info.card.known_failures) == ((PHANTOMS,), ("It knows only phantoms.",))
        for stored in stored_results():
            result = Predictor(model).predict(stored["source"]).to_dict()
            assert_same_result(result, stored)
            for ours, theirs in zip(result["slices"], stored["slices"], strict=True):
                assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-3)
    assert "| Split: test" in Path("anew/docs/README.md").read_text()


@format_1_only
def test_its_model_now_measures_the_lungs_too(old):
    assert Predictor("run").predict("phantoms/studies/002").lungs.opacity_percent > 1


def test_its_model_gives_its_evaluation(old):
    stored = formats.EVALUATION.read(old / "evaluation/evaluation.json")
    (report,) = json_lines(run_command("evaluate", "run", "phantoms/cohort.csv", "--json"))
    for metric, figure in stored["by_image"]["overall"].items():
        assert report["by_image"]["overall"][metric] == pytest.approx(figure, abs=1e-3)
    (everything,) = json_lines(run_command("evaluate", "run/bundle", "phantoms", "--split", "all", "--json"))
    assert everything["seen_in_training"] == 18


def test_its_results_open_and_stay_in_the_table(old):
    stored = stored_results()
    result = Result.from_dict(formats.RESULT.read(min(Path("results").glob("*.json"))))
    with_numbers = stored[0] | {"slices": [each | {"number": None} for each in stored[0]["slices"]]}
    assert with_numbers.items() <= result.to_dict().items()
    assert run_command("predict", "phantoms/studies/003", "--model", "run", "--output", "results").exit_code == 0
    rows = read_rows("results/results.csv")
    assert [float(row["p_covid"]) for row in rows[1:]] == [each["probabilities"]["covid"] for each in stored]


def test_its_run_resumes_from_its_checkpoint(old):
    before = load_model("run").info.training
    outcome = run_command("train", "phantoms/cohort.csv", "--output", "run", "--resume", "--epochs", 11)
    assert outcome.exit_code == 0, outcome.stderr
    after = load_model("run").info.training
    assert (after.epochs[:-1], after.settings.model_card) == (before.epochs, before.settings.model_card)
    assert (before.settings.weight_average, after.settings.weight_average) == (0, 0)


def test_its_configs_run(old):
    (result,) = run_config("inference", "phantoms/studies/001").glob("*.json")
    assert_same_result(json.loads(result.read_text()), stored_results()[0])
    assert len(read_rows(run_config("evaluate", "phantoms") / "predictions.csv")) == 6
    tuned = load_model(run_config("train", "phantoms", epochs=1, learning_rate=0.002)).info
    assert (tuned.id != load_model("run").info.id, tuned.training.settings.learning_rate) == (True, 0.002)


@format_1_only
def test_its_training_config_does_not_take_the_word_false_for_true(old):
    with pytest.raises(RuntimeError) as caught:
        run_config("train", "phantoms", flip="false")
    assert "write --flip False" in describe_expected(caught.value)


@format_1_only
def test_a_model_from_before_slices_were_skipped_reads_every_one(old):
    metadata = json.loads((file := old / "run/bundle/configs/metadata.json").read_text())
    del metadata["covid_bundle"]["preprocessing"]["slice_gap_mm"]  # as 0.1.0 wrote it, in the same format
    file.write_text(json.dumps(metadata))
    assert load_model("run").info.preprocessing.slice_gap_mm == 0
