"""Install, then lint, check types and test. Any arguments go to pytest."""

import sys

from environment import install, python

install("dev", "label", *["deploy"] * (sys.platform == "linux"))
python("-m", "ruff", "check")
python("-m", "ruff", "format", "--check")
python("-m", "mypy")
python("-m", "pytest", *sys.argv[1:])
