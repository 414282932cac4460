"""Starting a process in which the MONAI Deploy App SDK can run."""

import os
import resource
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

# An environment of its own, since the SDK needs an older Python than ours.
SDK = Path(sys.prefix) / "monai-deploy"
SDK_PYTHON = SDK / "bin" / "python"
STACK_BYTES = 32 * 2**20  # Holoscan's least


def run_app(arguments: list[str], python: Path = Path(sys.executable)) -> NoReturn:
    """Become the app. Libraries' paths and the size of threads' stacks are read only when a process starts."""
    current, highest = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= current < STACK_BYTES:
        resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES if highest < 0 else min(STACK_BYTES, highest), highest))
    installed = [*SDK.glob("lib/python*/site-packages"), sysconfig.get_path("purelib")]  # here, or in a package
    cuda = [f"{folder}/nvidia/cu13/lib" for folder in installed]
    libraries = [*cuda, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    environment = {"HOLOSCAN_LOG_LEVEL": "ERROR", **os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    os.execve(python, [str(python), "-m", "covid_bundle.integrations.deploy", *arguments], environment)
