import ast

from tests.support import ROOT, run_python

# From the top; a part may import only from later lines.
LAYERS = [
    {"cli", "__main__"},
    {"integrations"},
    {"workflows"},
    {"export"},
    {"reports"},
    {"training"},
    {"evaluation", "weights"},
    {"transforms", "networks", "inference", "cohort"},
    {"imaging"},
    {"classes", "output", "progress", "locations"},
    {"errors", "processes"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def test_imports_run_one_way():
    package = ROOT / "covid_bundle"
    for path in set(package.rglob("*.py")) - {package / "__init__.py", package / "__main__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("covid_bundle."):
                other = node.module.split(".")[1]
                assert other == own or DEPTH[other] > DEPTH[own], f"{path} imports {node.module}"


def test_predict_imports_neither_torch_nor_monai(run, phantoms):
    outcome = run_python("-X", "importtime", "-m", "covid_bundle", "predict", phantoms / "studies/001", "--model", run)
    assert outcome.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "monai"}


def test_grad_cam_does_not_wait_for_monai():
    outcome = run_python("-c", "import sys, covid_bundle.reports.grad_cam; print('monai' in sys.modules)")
    assert outcome.stdout == "False\n"
