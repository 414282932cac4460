import pytest

from covid_bundle.cohort.table import read_cases
from covid_bundle.errors import CohortError
from tests.support import save_class_folders, save_picture


def summary(data):
    return [(case.image.name, case.label, case.patient, case.split) for case in read_cases(data)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image,label,patient,split\nä.png,covid,01,train\nb.png,normal,02,val\n", "utf-8"),
        (
            "Image;Label;Patient ID;Split\r\nä.png;covid;01;TRAIN\r\n;;;\r\nb.png; normal ;02;Validation\r\n",
            "utf-8-sig",
        ),
        (
            "Our cohort, 2020\n\nsplit\timage\tlabel\tpatient\ntrain\tä.png\tcovid\t01\nval\t.\\b.png\tnormal\t02",
            "utf-16",
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    for name in ("ä.png", "b.png"):
        save_picture(tmp_path / name, 0)
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert summary(tmp_path / "table.csv") == [("ä.png", "covid", "01", "train"), ("b.png", "normal", "02", "val")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,class\na.png,covid", "has no column named label"),
        ("image,label\n", "no rows"),
        ("image,label\nb.png,covid", r"line 2, names .*b\.png, which does not exist"),
        ("image,label\n\na.png,", "line 3, has no label"),
        ("image,label,split\na.png,covid,dev", "line 2, has the split 'dev'"),
        ("image,label\na.png,covid,mild", "line 2, has more cells"),
        ("image,label,Label\na.png,covid,normal", "2 columns named"),
    ],
)
def test_a_faulty_table_names_its_line_and_cause(tmp_path, text, message):
    save_picture(tmp_path / "a.png", 0)
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(CohortError, match=message):
        read_cases(tmp_path / "table.csv")


def test_spellings_of_a_label_are_one_class(tmp_path):
    save_picture(tmp_path / "a.png", 0)
    (tmp_path / "table.csv").write_text(
        "image,label\na.png,Non-COVID\na.png,non_covid\na.png,non_covid\na.png,Non covid."
    )
    assert {case.label for case in read_cases(tmp_path / "table.csv")} == {"non_covid"}


def test_class_folders_may_lie_under_splits_and_beside_masks(tmp_path):
    for name in ("Train/covid/images/a.png", "Train/covid/masks/a.png", "Train/covid/.b.png", "val/normal/c.png"):
        save_picture(tmp_path / name, 0)
    assert summary(tmp_path) == [("a.png", "covid", None, "train"), ("c.png", "normal", None, "val")]


def test_husts_download_is_read_as_it_is(tmp_path):
    save_class_folders(tmp_path / "Original CT Scans", ["NiCT", "nCT", "pCT"], each=1)
    assert [case.label for case in read_cases(tmp_path)] == ["NiCT", "nCT", "pCT"]


def test_columns_with_a_meaning_are_found_however_they_are_spelt(tmp_path):
    (tmp_path / "table.csv").write_text("Image;Label;Sampling Weight;SITE\na.png;covid;2;North\n")
    (case,) = read_cases(tmp_path / "table.csv", check_images=False)
    assert case.columns == {"sampling_weight": "2", "site": "North"}
