"""Install an integration beside covid-bundle, in the environment of the Python that runs this.

python scripts/install.py label|deploy...
"""

import argparse
import csv
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Their own requirements name pydicom 2 and much that we do not use; the extra "label" has what they need.
LABEL = ("monailabel==0.8.5", "pydicom-seg==0.4.1")
DEPLOY = ("monai-deploy-app-sdk==4.0.0", "holoscan-cu13==4.2.0", "holoscan-cli==4.2.0", "nvidia-cuda-runtime==13.0.96")


def pip_install(*arguments: object) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *map(str, arguments)]
    if status := subprocess.call(command):
        sys.exit(status)


def install_label() -> None:
    pip_install(*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["label"])
    pip_install("--no-deps", *LABEL)


def install_deploy() -> None:
    from covid_bundle.integrations.deploy.launch import SDK

    pip_install("--upgrade", "--no-compile", "--target", SDK, *DEPLOY)
    # A wheel cannot hold links. Holoscan would make its own at first use, but only in Python's usual folder.
    for listing in SDK.glob("holoscan*.dist-info/symlinks.txt"):
        for name, target, _ in csv.reader(listing.read_text().splitlines()):
            (link := SDK / name.partition("purelib/")[2]).unlink(missing_ok=True)
            link.symlink_to(target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=("label", "deploy"))
    for part in parser.parse_args().parts:
        {"label": install_label, "deploy": install_deploy}[part]()
