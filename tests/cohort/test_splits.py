import os
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from covid_bundle.caveats import PATIENTS_UNKNOWN
from covid_bundle.cohort.cache import prepare_cases
from covid_bundle.cohort.cohort import load_cohort
from covid_bundle.cohort.leaks import shortcut_caveat
from covid_bundle.cohort.table import Case
from covid_bundle.errors import CohortError
from covid_bundle.imaging import Preprocessing
from covid_bundle.splits import assign_splits
from tests.support import save_class_folders, save_picture

SMALL = Preprocessing(image_size=32)


@given(seed=st.integers(0, 999), sizes=st.lists(st.integers(1, 4), min_size=60, max_size=120))
def test_a_split_keeps_groups_whole_and_each_label_near_its_shares(seed, sizes):
    groups = np.repeat(range(len(sizes)), sizes).tolist()
    labels = ["covid" if group % 3 == 0 else "normal" for group in groups]
    splits = assign_splits(labels, groups, seed)
    assert len(set(zip(groups, splits, strict=True))) == len(sizes)
    counts = Counter(zip(labels, splits, strict=True))
    for label in ("covid", "normal"):
        assert abs(counts[label, "test"] - 0.2 * labels.count(label)) <= 4


@pytest.mark.parametrize("seed", range(4))
def test_without_patient_ids_near_identical_slices_stay_together(tmp_path, seed):
    for original in list(save_class_folders(tmp_path, ["covid", "normal"]).rglob("*.png")):
        neighbour = np.asarray(Image.open(original)) * 0.9 + np.random.default_rng(0).uniform(0, 12, (48, 48))
        Image.fromarray(neighbour.astype(np.uint8)).save(original.with_suffix(".jpg"))
    cohort = load_cohort(dataset_dir=tmp_path, preprocessing=SMALL, seed=seed)
    assert len({(each.case.image.stem, each.case.split) for each in cohort.cases}) == 20
    assert cohort.caveats == [PATIENTS_UNKNOWN]


def write_table(folder, patients):
    splits = ["train"] * 4 + ["val"] * 2
    rows = [
        f"{save_picture(folder / f'{number}.png', number).name},{['covid', 'normal'][number % 2]},{patient},{split}"
        for number, (patient, split) in enumerate(zip(patients, splits, strict=True))
    ]
    (folder / "table.csv").write_text("\n".join(["image,label,patient,split", *rows]))
    return folder / "table.csv"


def test_a_split_that_shares_patients_needs_permission_and_is_then_declared(tmp_path):
    table = write_table(tmp_path, "abcdAe")
    with pytest.raises(CohortError, match="allow_shared_patients"):
        load_cohort(dataset_dir=table, preprocessing=SMALL)
    assert (
        "shares patients"
        in load_cohort(dataset_dir=table, preprocessing=SMALL, allow_shared_patients=True).caveats[0].text
    )


def test_a_copy_of_a_held_out_image_and_a_broken_file_are_not_trained_on(tmp_path):
    table = write_table(tmp_path, "abcdef")
    shutil.copy(tmp_path / "4.png", tmp_path / "0.png")
    (tmp_path / "1.png").write_text("broken")
    cohort = load_cohort(dataset_dir=table, preprocessing=SMALL)
    assert [each.case.image.name for each in cohort.part("train")] == ["2.png", "3.png"]
    assert len(cohort.excluded) == 2


def test_the_cache_follows_the_source_and_the_settings(tmp_path):
    def entry(settings=SMALL):
        return prepare_cases([Case(path, "covid")], settings, tmp_path / "cache")[0][0]

    path = tmp_path / "a.tif"  # uncompressed, so that another picture has the same size
    before = save_picture(path, 1).stat()
    first = entry()
    written = first.file.stat().st_mtime_ns
    assert entry().file.stat().st_mtime_ns == written
    assert entry(Preprocessing(image_size=64)).images().shape == (1, 64, 64)
    os.utime(save_picture(path, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not np.array_equal(entry().images(), first.images())


def test_a_site_that_gives_the_label_away_is_flagged():
    labels = ["covid", "normal"] * 20
    assert "site alone predicts" in shortcut_caveat("site", ["a", "b"] * 19 + ["b", "a"], labels).text
    assert shortcut_caveat("site", ["a", "a", "b", "b"] * 10, labels) is None
    assert shortcut_caveat("site", [str(number) for number in range(40)], labels) is None
