"""The virtual environment that the other scripts set up for themselves. It needs nothing but Python."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments: object) -> None:
    """Run the environment's Python in the project's folder, and stop if it fails."""
    if status := subprocess.call([PYTHON, *map(str, arguments)], cwd=ROOT):
        sys.exit(status)


def install(extras: str = "", *integrations: str) -> None:
    """Install the project in .venv, unless that has been done since its dependencies last changed."""
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "scripts/install.py"))
    done = VENV / "-".join(["installed", extras, *integrations, hashlib.sha256(wanted).hexdigest()[:12]])
    if not PYTHON.exists():
        pinned = shutil.which("python" + (ROOT / ".python-version").read_text().strip())
        subprocess.run([pinned or sys.executable, "-m", "venv", VENV], cwd=ROOT, check=True)
    if not done.exists():
        print("Installing into .venv; with PyTorch that takes some minutes.", flush=True)
        python("-m", "pip", "install", "--quiet", "--editable", f".[{extras}]" if extras else ".")
        for integration in integrations:
            python("scripts/install.py", integration)
        done.touch()
