import json

import pytest

from covid_bundle.cohort.table import read_cases
from covid_bundle.errors import CohortError
from tests.support import QUICK_TRAINING, json_lines, read_rows, run_command, save_picture


def cases_of(folder, content):
    for name in "abc":
        save_picture(folder / f"{name}.png", 0)
    (folder / "dataset.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_cases(folder / "dataset.json")


@pytest.mark.parametrize("labels", [{"0": "normal", "1": "covid"}, {"normal": 0, "covid": 1}, ["normal", "covid"]])
@pytest.mark.parametrize("covid", [1, 1.0, "1", [1], [0, 1], "covid"], ids=repr)
def test_sections_are_splits_and_numbers_get_their_names(tmp_path, labels, covid):
    content = {
        "labels": labels,
        "training": [{"image": "./a.png", "label": covid, "patient": 7, "site": "North"}],
        "validation": [{"image": ["b.png"], "label": 0}],
        "test": [{"image": "c.png", "label": 0}, "unlabelled.png"],
    }
    cases = cases_of(tmp_path, content)
    assert [(case.image.name, case.label, case.split, case.patient, case.columns["site"]) for case in cases] == [
        ("a.png", "covid", "train", "7", "North"),
        ("b.png", "normal", "val", None, ""),
        ("c.png", "normal", "test", None, ""),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "cannot be read as JSON"),
        ([], "no list of cases"),
        ({"training": ["a.png"]}, "entry 1, has no label"),
        ({"training": [{"image": "a.png", "label": 0}, {"image": "x.png", "label": 0}]}, "entry 2, names .*x.png"),
        ({"training": [{"image": "a.png", "label": float("nan")}]}, "entry 1, has no label"),
        ({"labels": {"0": None}, "training": [{"image": "a.png", "label": 0}]}, "entry 1, has no label"),
        ({"labels": ["normal", "covid"], "training": [{"image": "a.png", "label": 2}]}, "labels does not name"),
        ({"test": ["a.png"]}, "no entry with a label"),
    ],
)
def test_a_list_that_cannot_be_used_names_the_cause(tmp_path, content, cause):
    with pytest.raises(CohortError, match=rf"dataset.json.*{cause}"):
        cases_of(tmp_path, content)


def test_a_list_trains_and_evaluates_as_its_table_does(run, phantoms, tmp_path):
    rows = [row | {"image": str(phantoms / row["image"])} for row in read_rows(phantoms / "cohort.csv")]
    sections = {"training": "train", "validation": "val", "test": "test"}
    content = {name: [row for row in rows if row["split"] == split] for name, split in sections.items()}
    (listed := tmp_path / "dataset.json").write_text(json.dumps(content))
    assert run_command("train", listed, "--output", tmp_path / "run", "--epochs=1", *QUICK_TRAINING).exit_code == 0
    by_list, by_table = (json_lines(run_command("evaluate", run, data, "--json")) for data in (listed, phantoms))
    assert by_list == by_table
