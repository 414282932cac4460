"""Stage all that ``monai-deploy package`` needs for an application package that works offline.

python -m scripts.stage_deploy FOLDER [--model MODEL]
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

from covid_bundle import __version__
from covid_bundle.errors import CovidBundleError
from covid_bundle.formats import MODEL_FILES
from covid_bundle.inference import Model, load_model
from covid_bundle.integrations.deploy.launch import SDK
from covid_bundle.output import atomic, require_unused
from scripts.install import ROOT, deploy_requirements

# The packager installs requirements before it copies the app, so our wheel lies unpacked beside this.
MAIN = """import os
import sys

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))

from covid_bundle.integrations.deploy.launch import run_app

run_app(sys.argv[1:])
"""
CONFIG = {
    "application": {
        "title": "covid-bundle (for research only)",
        "version": __version__,
        "input-formats": ["file"],
        "output-formats": ["file"],
    },
    "resources": {"cpu": 2, "gpu": 0, "memory": "4Gi"},
}


def stage(folder: Path, model: Model) -> None:
    require_unused(folder)
    with atomic(folder) as draft:
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", draft, ROOT], check=True)
        with zipfile.ZipFile(next(draft.glob("*.whl"))) as wheel:
            wheel.extractall(draft / "app")
        (draft / "app" / "__main__.py").write_text(MAIN)
        (draft / "app" / "requirements.txt").write_text("".join(f"{line}\n" for line in deploy_requirements()))
        (draft / "app.yaml").write_text(yaml.safe_dump(CONFIG))
        for name in (name for name in MODEL_FILES if (model.root / name).exists()):
            (target := draft / "models" / "covid" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(model.file(name), target)
        if model.outliner:
            model.outliner.copy_to(draft / "models" / "covid")


def package_command(folder: Path) -> list[str]:
    return [
        *(str(SDK / "bin" / "monai-deploy"), "package", str(folder / "app")),
        *("--config", str(folder / "app.yaml"), "--models", str(folder / "models")),
        *("--tag", f"covid-bundle:{__version__}", "--platform", "x86_64"),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, help="a run or an exported bundle; by default the shipped model")
    arguments = parser.parse_args()
    try:
        stage(arguments.folder, load_model(arguments.model))
    except CovidBundleError as error:
        sys.exit(f"Error: {error}")
    print(f"Staged. With a Docker engine, this builds the package:\n{shlex.join(package_command(arguments.folder))}")
