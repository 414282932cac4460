import shutil
import subprocess
import sys
from importlib.util import find_spec

from tests.integrations.servers import ORTHANC
from tests.support import ROOT, require


def test_all_that_needs_orthanc_passes_in_a_network_of_its_own(tmp_path):
    require(ORTHANC and shutil.which("ip") and find_spec("monailabel"), "Orthanc, iproute2 and MONAI Label")
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    tests = [sys.executable, "-m", "pytest", "tests/integrations/with_orthanc.py", f"--basetemp={tmp_path / 'inner'}"]
    outcome = subprocess.run([*isolated, *tests], cwd=ROOT, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
