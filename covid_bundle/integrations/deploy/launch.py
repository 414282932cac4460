"""Starting a process in which the MONAI Deploy App SDK can run."""

import os
import resource
import sys
import sysconfig
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import NoReturn

# MONAI imports all of its subpackages. Installed beside it, the SDK would slow every training and evaluation.
SDK = Path(sys.prefix) / "monai-deploy"
STACK_BYTES = 32 * 2**20  # Holoscan's least


def run_app(arguments: list[str]) -> NoReturn:
    """Become the app. Libraries' paths and the size of threads' stacks are read only when a process starts."""
    current, highest = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= current < STACK_BYTES:
        resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES if highest < 0 else min(STACK_BYTES, highest), highest))
    cuda = [f"{folder}/nvidia/cu13/lib" for folder in (SDK, sysconfig.get_path("purelib"))]  # here, or in a package
    libraries = [*cuda, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    environment = {"HOLOSCAN_LOG_LEVEL": "ERROR", **os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    os.execve(sys.executable, [sys.executable, "-m", "covid_bundle.integrations.deploy", *arguments], environment)


def find_sdk() -> bool:
    """Make ``monai.deploy`` importable, and say whether it is installed. The rest of MONAI is not loaded."""
    sys.path.append(str(SDK))
    namespace = ModuleSpec("monai", None, is_package=True)
    namespace.submodule_search_locations = [str(Path(folder, "monai")) for folder in sys.path]
    sys.modules["monai"] = module_from_spec(namespace)
    return find_spec("monai.deploy") is not None
