import ast
import json

import pytest

from tests.support import ROOT, run_python

# From the top; a part may import only from later lines.
LAYERS = [
    {"cli", "__main__"},
    {"integrations"},
    {"workflows"},
    {"export", "scoring"},
    {"reports"},
    {"training"},
    {"evaluation", "weights", "inferer", "transforms"},
    {"networks", "inference", "cohort"},
    {"phantoms", "transfer"},
    {"imaging"},
    {"runtime"},
    {"threads", "classes", "settings", "formats", "splits", "output", "progress", "locations"},
    {"caveats", "errors", "processes", "__version__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would pass unseen"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.partition(".")[2].partition(".")[0] for name in names if name.split(".")[0] == "covid_bundle")


@pytest.mark.parametrize(
    "source",
    [
        "import covid_bundle.cli",
        "import os, covid_bundle.cli.train as train",
        "from covid_bundle import cli",
        "def late():\n    from covid_bundle.cli.train import train",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert list(imported_parts(source)) == ["cli"]


def test_imports_run_one_way():
    package = ROOT / "covid_bundle"
    for path in set(package.rglob("*.py")) - {package / "__init__.py", package / "__main__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for other in imported_parts(path.read_text()):
            assert other == own or DEPTH.get(other, -1) > DEPTH[own], f"{path} imports {other}"


@pytest.mark.parametrize("shipped", [True, False])
def test_predict_imports_no_slow_library_whatever_it_writes(run, phantoms, tmp_path, shipped):
    everything = ("--report", "--heat-maps", "--masks", "--dicom", "--output", tmp_path)
    command = ("-m", "covid_bundle", "predict", phantoms / "studies/002", "--model", "shipped" if shipped else run)
    outcome = run_python("-X", "importtime", *command, *everything)
    assert outcome.returncode == 0
    assert len(json.loads(next(tmp_path.glob("*.json")).read_text())["files"]) == 4
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "monai", "scipy.ndimage"}
