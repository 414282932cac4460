import json
import re

import pytest

from covid_bundle import Predictor
from tests.support import json_lines, read_rows, run_command


@pytest.fixture(scope="module")
def evaluation(run, phantoms, tmp_path_factory):
    """Every phantom under the wrong label, at sites that give it away and have hostile names."""
    folder = tmp_path_factory.mktemp("evaluation")
    sites = {"covid": "<script>$^$", "non_covid": "=1+1"}
    wrong = {"covid": "non_covid", "non_covid": "covid"}
    lines = [
        f"{phantoms / row['image']},{wrong[row['label']]},{row['patient']},{sites[row['label']]},{number % 3}"
        for number, row in enumerate(read_rows(phantoms / "cohort.csv"))
    ]
    (folder / "notes.txt").write_text("no image")
    (folder / "table.csv").write_text("\n".join(["image,label,patient,site,Ward", *lines, "notes.txt,covid,x,y,0"]))
    outcome = run_command("evaluate", run, folder / "table.csv", "--split", "all", "--by", "ward", "--output", folder)
    assert outcome.exit_code == 0, outcome.stderr
    return folder


def test_the_report_flags_all_that_would_flatter_it(evaluation):
    report = json.loads((evaluation / "evaluation.json").read_text())
    assert (report["n"], report["not_scored"], report["seen_in_training"]) == (30, 1, 18)
    assert [group["n"] for group in report["by_column"]["Ward"].values()] == [10, 10, 10]
    for caveat in ("trained on phantoms", "site alone predicts", "trained on 18 of these 30", "1 cases got no score"):
        assert caveat in " ".join(report["caveats"])
        assert caveat in (evaluation / "evaluation.html").read_text()


def test_each_row_has_the_prediction_that_predict_gives(evaluation, run):
    first, *_, unreadable = read_rows(evaluation / "predictions.csv")
    result = Predictor(run).predict(evaluation / first["image"])
    assert (first["predicted"], first["site"]) == (result.label, "'=1+1")
    assert float(first["p_covid"]) == pytest.approx(result.probabilities["covid"], abs=1e-4)
    assert "notes.txt" in unreadable["not_scored"]


def test_the_page_is_self_contained_and_escaped(evaluation, phantoms):
    page = (evaluation / "evaluation.html").read_text()
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "A slice of Patient 0000" in page
    assert str(phantoms) not in page


def test_a_bundle_knows_its_training_images_without_its_run(run, phantoms):
    (report,) = json_lines(run_command("evaluate", run / "bundle", phantoms, "--split", "all", "--json"))
    assert report["seen_in_training"] == 18


def test_a_model_compared_with_itself_differs_by_nothing(run, tmp_path):
    assert run_command("compare", run, run / "bundle", "--output", tmp_path).exit_code == 0
    comparison = json.loads((tmp_path / "comparison.json").read_text())
    assert comparison["differences"][0]["accuracy"] == {"value": 0, "low": None, "high": None}
    assert [
        (row["parameters"], row["parameter_change_rate"], row["n"]) for row in read_rows(tmp_path / "comparison.csv")
    ] == [("11395778", "0.0", "6")] * 2
    page = (tmp_path / "comparison.html").read_text()
    assert "bundle minus quick" in page
    assert page.count("trained on phantoms") == 1


def test_the_model_card_keeps_an_evaluations_caveats(run, evaluation, tmp_path):
    assert run_command("export", run, "--evaluation", evaluation, "--output", tmp_path).exit_code == 0
    card = (tmp_path / "docs/README.md").read_text()
    for caveat in ("site alone predicts", "trained on 18 of these 30", "1 cases got no score", "so they flatter it"):
        assert card.count(caveat) == 1


def test_a_second_evaluation_stands_beside_the_first_in_the_card(run, evaluation, phantoms, tmp_path):
    run_command("export", run, "--evaluation", evaluation, "--output", tmp_path / "first")
    run_command("evaluate", tmp_path / "first", phantoms, "--split", "all", "--output", tmp_path / "kinder")
    run_command("export", tmp_path / "first", "--evaluation", tmp_path / "kinder", "--output", tmp_path / "second")
    card = (tmp_path / "second/docs/README.md").read_text()
    assert all(words in card for words in ("| Split: all |", "| Split: all (2) |", "site alone predicts"))
