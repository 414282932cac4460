"""Install, then lint, check types and test. Any arguments go to pytest."""

import os
import sys

from environment import install, python
from install import deploy_python

integrations = ("label", "deploy") if sys.platform == "linux" and deploy_python() else ("label",)
install("dev", *integrations)
python("-m", "ruff", "check")
python("-m", "ruff", "format", "--check")
python("-m", "mypy")
os.environ["OMP_NUM_THREADS"] = "1"  # each of the two workers has a core to itself
python("-m", "pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[1:])
