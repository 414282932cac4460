import re
import zipfile
from dataclasses import replace

import pytest

from covid_bundle import Predictor
from covid_bundle.formats import TORCHSCRIPT
from tests.support import ROOT, json_lines, read_rows, run_command, run_python

WITHOUT_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("network:", event, arguments, flush=True)
        raise OSError(event)

sys.addaudithook(refuse)
from covid_bundle.cli import app

for command in sys.argv[1:]:
    assert not app(command.split("|"), standalone_mode=False)
"""


def test_it_is_small_and_says_its_terms():
    model = Predictor().model
    assert model.info.classes.names == ("clear", "other_pneumonia", "covid")
    assert all(file.stat().st_size <= 8e6 for file in (ROOT / "models").iterdir())
    card = (ROOT / "docs/README.md").read_text()
    assert all(words in card for words in (model.info.id, "non-commercial", "For research only", "Split: test"))


def test_no_model_names_a_folder_of_the_machine_that_made_it(run):
    for root in (ROOT, run / "bundle"):
        with zipfile.ZipFile(root / TORCHSCRIPT) as archive:
            parts = [archive.read(name) for name in archive.namelist()]
        for content in [*parts, *(file.read_bytes() for file in (root / "models").iterdir())]:
            assert not re.search(rb"site-packages|networks/\w+\.py\W", content)


def test_skipping_thin_slices_hardly_moves_a_real_study(data):
    skipping, thorough = Predictor(), Predictor()
    info = thorough.model.info
    thorough.model = replace(
        thorough.model, info=replace(info, preprocessing=replace(info.preprocessing, slice_gap_mm=0))
    )
    results = [each.predict(data / "covid_series") for each in (skipping, thorough)]
    scored = [sum(each.probabilities is not None for each in result.slices) for result in results]
    assert scored[0] == pytest.approx(scored[1] / 2, abs=2)
    assert results[0].probabilities == pytest.approx(results[1].probabilities, abs=0.05)


def test_a_table_of_covid_or_not_is_judged_as_two_classes(phantoms, tmp_path):
    (report,) = json_lines(run_command("evaluate", "shipped", phantoms, "--json", "--output", tmp_path))
    assert (report["n"], report["classes"]) == (30, ["non_covid", "covid"])
    for row in read_rows(tmp_path / "predictions.csv"):
        result = Predictor().predict(tmp_path / row["image"])
        assert float(row["p_covid"]) == pytest.approx(result.probabilities["covid"], abs=1e-3)
        assert row["predicted"] == ("covid" if result.label == "covid" else "non_covid")
        assert row["label"] == ("non_covid", "covid")[int(row["patient"]) % 2 == 0]


def test_predict_evaluate_and_export_ask_nothing_of_the_network(phantoms, tmp_path):
    commands = [
        f"predict|{phantoms / 'studies/002'}|--report|--dicom|--heat-maps|--output|{tmp_path / 'results'}",
        f"evaluate|shipped|{phantoms}|--output|{tmp_path / 'evaluation'}",
        f"export|shipped|--output|{tmp_path / 'bundle'}|--evaluation|{tmp_path / 'evaluation'}",
    ]
    outcome = run_python("-c", WITHOUT_NETWORK, *commands)
    assert outcome.returncode == 0, outcome.stderr
    assert "network:" not in outcome.stdout
    assert "| All | 30 | 30 |" in (tmp_path / "bundle/docs/README.md").read_text()
