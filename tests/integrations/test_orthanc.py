import shutil
import subprocess
import sys
from importlib.util import find_spec

import pydicom

from tests.support import ROOT, assert_same_result, json_lines, require, run_command


def test_orthanc_files_our_dicom_under_its_study_and_label_scores_that_study(export, expected, tmp_path):
    orthanc = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
    require(orthanc and shutil.which("ip") and find_spec("monailabel"), "Orthanc, iproute2 and MONAI Label")
    run_command("predict", export / "chest", "--dicom", "--output", tmp_path / "results")
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    script = [sys.executable, "-m", "tests.integrations.with_orthanc", orthanc, export / "chest", tmp_path / "results"]
    outcome = subprocess.run([*isolated, *script, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    (seen,) = json_lines(outcome)
    uid = pydicom.dcmread(export / "chest/IM000").StudyInstanceUID
    assert (seen["studies"], seen["modalities"]) == ([uid], ["CT", "OT", "SEG", "SR"])
    assert (seen["offered"], seen["saved"]) == (uid, 200)
    assert_same_result(seen["result"], expected["chest"])
