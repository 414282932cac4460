"""The examples in the docs run as they stand."""

import doctest
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from monai.transforms import Compose

from covid_bundle import transforms
from tests.support import ROOT, TINY, read_rows, run_python

FILE = re.compile(r"```\w+\n# ([\w.]+)\n(.*?)```", re.DOTALL)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_examples_of_extending_run(phantoms, tmp_path):
    (tmp_path / "hospital").symlink_to(phantoms)
    for name, content in FILE.findall((ROOT / "docs/extending.md").read_text()):
        (tmp_path / name).write_text(content)
    script = "\n".join([f'PATH="{Path(sys.executable).parent}:$PATH"', *blocks("extending.md", "sh")])
    outcome = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert [row["status"] for row in read_rows(tmp_path / "results/results.csv")] == ["ok"]
    assert next((tmp_path / "results").glob("*.txt")).read_text().startswith("Patient 000002, ")
    assert "True" in outcome.stdout.splitlines()  # the way through MONAI gives Predictor's result


def test_a_setting_is_added_as_extending_says(phantoms, tmp_path):
    for part in ("covid_bundle", "configs", "scripts"):
        shutil.copytree(ROOT / part, tmp_path / part)
    for part in ("models", "LICENSE"):
        (tmp_path / part).symlink_to(ROOT / part)
    for change in blocks("extending.md", "diff"):
        name, *lines = change.splitlines()
        before, after = ("\n".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        source = (file := tmp_path / name.removeprefix("--- ")).read_text()
        assert source.count(before) == 1, name
        file.write_text(source.replace(before, after))
    assert run_python("-m", "scripts.write_settings", cwd=tmp_path).returncode == 0
    train = f"import covid_bundle; covid_bundle.train('{phantoms}', 'run', **{TINY}, invert=%r)"
    assert "The setting invert cannot be 2" in run_python("-c", train % 2, cwd=tmp_path).stderr
    outcome = run_python("-c", train % 0.5, cwd=tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    assert '"invert": 0.5' in (tmp_path / "run/bundle/configs/metadata.json").read_text()


def test_the_examples_in_docstrings_run(phantoms, tmp_path, monkeypatch):
    shutil.copytree(phantoms / "studies/002", tmp_path / "export/study17")
    monkeypatch.chdir(tmp_path)
    names = {"torch": torch, "Compose": Compose, **vars(transforms)}
    tried = 0
    for path in sorted((ROOT / "covid_bundle").rglob("*.py")):
        if ">>>" in path.read_text():
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
            outcome = doctest.testmod(importlib.import_module(module), extraglobs=names)
            assert not outcome.failed, module
            tried += outcome.attempted
    assert tried > 15
