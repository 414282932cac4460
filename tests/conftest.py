import os
from pathlib import Path

import pytest
from hypothesis import settings
from pydicom.uid import MRImageStorage

from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.phantoms.export import write_phantom_cohort
from tests.support import QUICK_TRAINING, ROOT, json_lines, require, run_command, save_dicom, slices_of

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    require((folder / "data").is_dir(), f"the real data at {folder / 'data'}")
    return folder


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def phantom():
    """Its pixels are not square, so that swapped axes cannot go unnoticed."""
    return make_phantom(1, lesion_share=0.3, shape=(32, 96, 120))


@pytest.fixture(scope="session")
def export(phantom, tmp_path_factory):
    """Phantoms: a chest, one without UIDs, an MR, a body without lung, and one with a truncated file."""
    folder = tmp_path_factory.mktemp("export")
    save_dicom(slices_of(phantom.study, "P1"), folder / "chest")
    cut = save_dicom(slices_of(phantom.study, "P2"), folder / "truncated") / "IM010"
    cut.write_bytes(cut.read_bytes()[:5000])
    without_uids = {"StudyInstanceUID": "", "SeriesInstanceUID": "", "SOPInstanceUID": ""}
    save_dicom(slices_of(make_phantom(2).study, "P3", **without_uids), folder / "anonymised")
    save_dicom(slices_of(phantom.study, "P4", Modality="MR", SOPClassUID=MRImageStorage), folder / "mr")
    save_dicom(slices_of(phantom.study, "P5")[-3:], folder / "abdomen")
    return folder


@pytest.fixture(scope="session")
def expected(export):
    """The command line's result for each study of the export, by the shipped model."""
    results = {Path(each["source"]).name: each for each in json_lines(run_command("predict", export, "--json"))}
    statuses = {"chest": "ok", "anonymised": "ok", "mr": "unsupported", "abdomen": "no_lung", "truncated": "error"}
    assert {name: each["status"] for name, each in results.items()} == statuses
    return results


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """The folder that ``covid-bundle phantom`` writes."""
    return write_phantom_cohort(tmp_path_factory.mktemp("phantoms")).parent


@pytest.fixture(scope="session")
def run(phantoms, tmp_path_factory):
    """A finished run, too short to have learned much."""
    folder = tmp_path_factory.mktemp("runs") / "quick"
    outcome = run_command("train", phantoms / "cohort.csv", "--output", folder, "--epochs", 2, *QUICK_TRAINING)
    assert outcome.exit_code == 0, outcome.stderr
    return folder
