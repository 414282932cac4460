from pathlib import Path

import numpy as np
import pytest

from covid_bundle import load_study
from covid_bundle.cohort.table import Case
from covid_bundle.errors import SettingError
from covid_bundle.inference import load_model
from covid_bundle.integrations.label.catalogue import Catalogue
from covid_bundle.integrations.label.held_out import LABEL_FIGURES, why_not_default, with_splits
from covid_bundle.integrations.label.readings import Reading, Readings, agreed_label
from covid_bundle.integrations.label.tables import write_tables
from covid_bundle.output import write_json
from tests.support import save_dicom, slices_of

CLASSES = load_model().info.classes


def test_a_patient_is_never_moved_between_training_and_held_out(tmp_path):
    cases = [Case(Path(f"{number}.nii"), "ab"[number % 2], str(number)) for number in range(40)]
    sides, tables = {}, []
    for count in (4, 7, 12, 40):
        split = with_splits(cases[:count], tables)
        assert all(sides.setdefault(case.patient, case.split) == case.split for case in split)
        write_tables(split, tmp_path / str(count))
        tables.append(tmp_path / str(count) / "cohort.csv")
    assert [case.label for case in split if case.split == "test"].count("a") == 5


def test_a_version_that_is_worse_or_cannot_be_judged_is_not_the_default():
    before = {"auc": 0.9, "lung_dice": 0.97}
    assert why_not_default(before, {"auc": 0.9, "lung_dice": 0.969}, LABEL_FIGURES) is None
    assert "worse in auc" in why_not_default(before, {"auc": 0.8, "lung_dice": 0.99}, LABEL_FIGURES)
    assert "Too few" in why_not_default({}, {"lung_dice": 1}, LABEL_FIGURES)


@pytest.mark.parametrize(
    ("labels", "agreed"),
    [
        (["covid", "clear"], None),
        (["covid", "clear", "covid"], "covid"),
        (["clear", "other_pneumonia"], "non_covid"),
        ([None], None),
    ],
)
def test_most_readers_decide(labels, agreed):
    assert agreed_label([Reading("", label, {}) for label in labels], CLASSES) == agreed


def test_a_label_from_before_there_were_readers_is_kept_beside_a_new_one(tmp_path):
    write_json(tmp_path / "labels/final/study17.json", {"label": "covid"})
    Readings(tmp_path).save_label("study17", "second", "clear")
    assert [(each.reader, each.label) for each in Readings(tmp_path).of("study17")] == [
        ("second", "clear"),
        ("unnamed", "covid"),
    ]


def test_ohif_gets_its_slices_along_their_normal(phantom, tmp_path):
    viewer_files = pytest.importorskip("covid_bundle.integrations.label.viewer_files")
    datasets = slices_of(phantom.study, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])  # so the normal points to the feet
    study = load_study(save_dicom(datasets, tmp_path))
    voxels, _ = viewer_files.for_ohif(study.hu, study)
    np.testing.assert_array_equal(voxels.T, [dataset.pixel_array.astype(int) - 1024 for dataset in datasets])
    np.testing.assert_array_equal(viewer_files.from_ohif(voxels.T.ravel(), study), study.hu)


def test_a_cropped_segmentation_with_layers_is_put_in_its_place(phantom, tmp_path):
    nrrd = pytest.importorskip("nrrd")
    from covid_bundle.integrations.label.submission import Submission

    affine, layers = phantom.study.affine, np.array([phantom.lungs, 2 * phantom.lesions], np.uint8)[:, 1:, 5:]
    header = {"space": "left-posterior-superior", "kinds": ["list", *["domain"] * 3]}
    header["space directions"] = np.vstack([np.full(3, np.nan), affine[:3, :3].T])
    for number, name in enumerate(("right_lung", "ground_glass")):
        header |= {
            f"Segment{number}_{key}": value
            for key, value in (("Name", name), ("Layer", number), ("LabelValue", number + 1))
        }
    nrrd.write(str(file := tmp_path / "a.seg.nrrd"), layers, header | {"space origin": affine[:3] @ [1, 5, 0, 1]})
    np.testing.assert_array_equal(
        Submission.read(file, {}, CLASSES).masks(phantom.study)["lesion_mask"], phantom.lesions
    )
    nrrd.write(str(file), layers, header | {"space origin": affine[:3] @ [9, 5, 0, 1]})
    with pytest.raises(SettingError, match="does not lie on the grid"):
        Submission.read(file, {}, CLASSES).masks(phantom.study)


@pytest.mark.parametrize("studies", ["", "study17"])
def test_a_study_is_named_by_its_header_and_answers_to_its_folder(phantom, tmp_path, studies):
    save_dicom(slices_of(phantom.study, "0412"), tmp_path / "in/study17")
    catalogue = Catalogue(str(tmp_path / "in" / studies), tmp_path / "work", load_model())
    catalogue.refresh()
    assert catalogue.find("study17") == catalogue.find("0412") == ("0412", None)
