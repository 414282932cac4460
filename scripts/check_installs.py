"""Install in each documented way, each in a new environment, and use what was installed.

    python scripts/check_installs.py FOLDER [--way WAY]...

``lowest`` has every dependency at the lowest version that pyproject.toml allows. ``package`` is the Deploy package's
own requirements, without Docker. Each environment is deleted once it has passed.
"""

import argparse
import re
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from install import deploy_python

ROOT = Path(__file__).resolve().parent.parent
STUDIES = "hospital/studies"
SERVER_START_SECONDS = 180


class Environment:
    def __init__(self, folder: Path, python: str) -> None:
        self.folder = folder
        subprocess.run([python, "-m", "venv", "--clear", folder / "env"], check=True)
        self.python = folder / "env/bin/python"

    def run(self, *arguments: object) -> None:
        subprocess.run([self.python, *map(str, arguments)], cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def install(self, *requirements: object) -> None:
        self.run("-m", "pip", "install", "--quiet", "--no-compile", *requirements)

    def command(self, line: str) -> None:
        self.run("-m", "covid_bundle", *line.split())

    @property
    def gigabytes(self) -> float:
        return sum(file.lstat().st_size for file in (self.folder / "env").rglob("*")) / 1e9


def walk_through(environment: Environment) -> None:
    for line in re.findall(r"^covid-bundle (.+)$", (ROOT / "docs/walkthrough.md").read_text(), re.MULTILINE):
        environment.command(line + (" --epochs 1" if line.startswith("train") else ""))
    environment.command(f"predict {STUDIES}/002 --dicom --masks --heat-maps --output everything")
    environment.run("-c", "import covid_bundle.integrations.node.service, covid_bundle.transfer.dicomweb")


def plain(environment: Environment) -> None:
    environment.install(ROOT)
    walk_through(environment)


def lowest(environment: Environment) -> None:
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    environment.install(ROOT, *(each.partition(",")[0].replace(">=", "==") for each in requirements))
    walk_through(environment)


def label(environment: Environment) -> None:
    _with_integration(environment, "label")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(environment.python), "-m", "covid_bundle", "label", STUDIES, "--port", str(port)]
    request = urllib.request.Request(f"http://127.0.0.1:{port}/infer/review?image=002", method="POST")
    with subprocess.Popen(command, cwd=environment.folder) as server:
        try:
            for _ in range(SERVER_START_SECONDS):
                with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request):
                    return
                time.sleep(1)
            sys.exit("The Label server never answered.")
        finally:
            server.terminate()


def deploy(environment: Environment) -> None:
    _with_integration(environment, "deploy")
    environment.command(f"deploy {STUDIES} --output deployed")


def package(environment: Environment) -> None:
    """It is staged by the Python that runs this, which must have the project installed."""
    staged, studies = environment.folder / "staged", environment.folder / "hospital"
    subprocess.run([sys.executable, "-m", "scripts.stage_deploy", staged], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "covid_bundle", "phantom", studies, "--studies", "2"], check=True)
    environment.install("--requirement", staged / "app/requirements.txt")
    environment.run(staged / "app", "-i", STUDIES, "-o", "deployed", "-m", staged / "models")
    if len(list(environment.folder.glob("deployed/*/segmentation.dcm"))) != 2:
        sys.exit("The package wrote no segmentations.")


def _with_integration(environment: Environment, name: str) -> None:
    environment.install(ROOT)
    environment.run(ROOT / "scripts/install.py", name)
    environment.command("phantom hospital --studies 2")


WAYS: dict[str, Callable[[Environment], None]] = {
    each.__name__: each for each in (plain, label, deploy, package, lowest)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--way", action="append", choices=WAYS, help="by default all")
    arguments = parser.parse_args()
    for way in arguments.way or WAYS:
        (folder := arguments.folder.resolve() / way).mkdir(parents=True)
        python = deploy_python() if way == "package" else None
        WAYS[way](installed := Environment(folder, python or sys.executable))
        print(f"{way}: works, in {installed.gigabytes:.1f} GB", flush=True)
        shutil.rmtree(folder)
