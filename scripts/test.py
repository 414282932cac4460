"""Install, then lint, check types and test. Any arguments go to pytest."""

import sys

from environment import install, python

integrations = ("label", "deploy") if sys.platform == "linux" else ("label",)
install("dev", *integrations)
python("-m", "ruff", "check")
python("-m", "ruff", "format", "--check")
python("-m", "mypy")
python("-m", "pytest", *sys.argv[1:])
