"""Install an integration beside covid-bundle, in the environment of the Python that runs this.

python scripts/install.py label|deploy...
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Their own requirements name pydicom 2 and much that we do not use; the extra "label" has what they need.
LABEL = ("monailabel==0.8.5", "pydicom-seg==0.4.1")
# Holoscan's later releases have no packager.
DEPLOY = ("monai-deploy-app-sdk==4.0.0", "holoscan-cu13==4.2.0", "holoscan-cli==4.2.0", "nvidia-cuda-runtime==13.5.76")
# What scoring and DICOM output need, with ONNX Runtime. The rest, torch above all, is for training and evaluation.
SCORING = (
    *("connected-components-3d", "highdicom", "imagecodecs", "isal", "nibabel", "numpy"),
    *("pillow", "pydicom", "scipy", "simpleitk", "tqdm"),
)


def pip_install(*arguments: object, python: str | Path = sys.executable) -> None:
    command = [python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *map(str, arguments)]
    if status := subprocess.call(command):
        sys.exit(status)


def install_label() -> None:
    pip_install(*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["label"])
    pip_install("--no-deps", *LABEL)


def install_deploy() -> None:
    import covid_bundle
    from covid_bundle.integrations.deploy.launch import SDK, SDK_PYTHON

    if not (python := deploy_python()):
        sys.exit("The MONAI Deploy App SDK needs Python 3.12 or 3.13. Install one, and name it in DEPLOY_PYTHON.")
    subprocess.run([python, "-m", "venv", "--clear", SDK], check=True)
    pip_install(*deploy_requirements(), python=SDK_PYTHON)
    (packages,) = SDK.glob("lib/python*/site-packages")
    (packages / "covid_bundle").symlink_to(Path(covid_bundle.__file__).parent)  # a copy would go stale


def deploy_python() -> str | None:
    """One that the SDK runs on, if there is any."""
    is_supported = "import sys; sys.exit(sys.version_info[:2] not in ((3, 12), (3, 13)))"
    for name in os.environ.get("DEPLOY_PYTHON"), "python3.13", "python3.12":
        python = name and shutil.which(name)
        if python and not subprocess.call([python, "-c", is_supported], stderr=subprocess.DEVNULL):
            return python
    return None


def deploy_requirements() -> list[str]:
    """What scores is at the versions installed here, with which the model was checked."""
    import onnxruntime  # its GPU build is a distribution of another name

    return [*(f"{name}=={version(name)}" for name in SCORING), f"onnxruntime=={onnxruntime.__version__}", *DEPLOY]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=("label", "deploy"))
    for part in parser.parse_args().parts:
        {"label": install_label, "deploy": install_deploy}[part]()
