import json

import pytest

from covid_bundle import Predictor
from tests.support import QUICK_TRAINING, read_rows, run_command, save_class_folders

SMALL = (*QUICK_TRAINING, "--set=network_name=lesion_net", "--set=network_arguments={trunk: small}", "--epochs=1")


@pytest.fixture
def table(tmp_path):
    """Two pictures a patient. The first patient of each class is at both sites."""
    lines = ["image,label,patient,site"]
    for file in sorted(save_class_folders(tmp_path, ["normal", "covid"], each=20).rglob("*.png")):
        label = file.parent.name
        number = int(file.stem.removeprefix(label))
        lines.append(f"{file},{label},{label}{number // 2},{'North' if 0 < number < 10 else 'South'}")
    (tmp_path / "table.csv").write_text("\n".join(lines))
    return tmp_path / "table.csv"


@pytest.mark.parametrize(("way", "folds"), [("--folds=3", ["1", "2", "3"]), ("--leave-out=Site", ["North", "South"])])
def test_each_case_is_scored_once_by_a_model_that_never_saw_its_patient(table, tmp_path, way, folds):
    out = tmp_path / "out"
    outcome = run_command("cross-validate", table, "--output", out, way, *SMALL)
    assert outcome.exit_code == 0, outcome.stderr
    report, rows = json.loads((out / "evaluation.json").read_text()), read_rows(out / "predictions.csv")
    assert (report["n"], report["seen_in_training"], list(report["by_column"]["fold"])) == (40, 0, folds)
    assert len({row["image"] for row in rows}) == 40
    for number, fold in enumerate(folds, 1):
        run, own = out / f"fold_{number}", [row for row in rows if row["fold"] == fold]
        used = {row["patient"] for row in read_rows(run / "split.csv") if row["split"] != "test"}
        assert not used & {row["patient"] for row in own}
        result = Predictor(run).predict(out / own[0]["image"], modality="ct")
        assert float(own[0]["p_covid"]) == pytest.approx(result.probabilities["covid"], abs=1e-3)
    assert f"in {len(folds)} folds" in (out / "evaluation.html").read_text()
    assert "already exists" in run_command("cross-validate", table, "--output", out, way, *SMALL).stderr


def test_a_site_that_gives_the_label_away_is_flagged_although_no_fold_shows_it(table, tmp_path):
    rows = read_rows(table)
    lines = [f"{row['image']},{row['label']},{row['patient']},{row['label']}{row['patient'][-1] < '5'}" for row in rows]
    table.write_text("\n".join(["image,label,patient,site", *lines]))
    outcome = run_command("cross-validate", table, "--output", tmp_path / "out", "--leave-out=site", *SMALL)
    assert "The site alone predicts the label" in outcome.stdout, outcome.stderr


@pytest.mark.parametrize(
    ("way", "cause"), [("--folds=30", "too few patients"), ("--leave-out=ward", "no column 'ward'")]
)
def test_folds_that_cannot_be_made(table, tmp_path, way, cause):
    assert cause in run_command("cross-validate", table, "--output", tmp_path / "out", way, *SMALL).stderr
