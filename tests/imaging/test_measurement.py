"""Measurements against a phantom's known geometry."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from covid_bundle import Predictor, Study, load_study
from covid_bundle.imaging.outlining.lungs import Lungs
from covid_bundle.imaging.outlining.measurement import LOBES, grade, lobe_score, measure
from covid_bundle.imaging.outlining.outline import Outline
from covid_bundle.imaging.outlining.sides import left_side
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import cut, json_lines, read_rows, run_command, save_dicom, save_nifti, slices_of

LUNGMASK, TOTAL_SEGMENTATOR = (3, 4, 5, 1, 2), (12, 13, 14, 10, 11)


def voxel_ml(study):
    return np.prod(study.spacing) / 1000


def outlined(study, labels):
    """Lungs whose outline is given, so that what follows from it can be held to exact figures."""
    size = labels.shape[1]
    return Lungs(study, Outline(labels.astype(np.uint8), study.hu, study.spacing, (slice(0, size),) * 2, (size, size)))


def two_boxes(spacing=(10, 2, 2), shear=0):
    """The right lung is 1,920 ml, and the left 1,440. The left's lowest third is ground glass and consolidation."""
    labels, hu = np.zeros((16, 128, 128), np.uint8), np.zeros((16, 128, 128), np.int16)
    labels[2:14, 20:120, 20:60] = labels[2:14, 20:120, 70:100] = 1
    labels[2:6, 20:120, 70:100] = 2
    hu[labels > 0] = -850
    hu[2:5, 20:120, 70:100], hu[5, 20:120, 70:100] = -301, -300
    affine = np.eye(4)
    affine[:3, :3] = np.diag(spacing)[::-1]
    affine[1, 0] = shear
    return outlined(Study.of(hu, affine), labels)


@pytest.mark.parametrize("shear", [0, 3], ids=["upright", "tilted gantry"])
def test_known_volumes_come_out_exactly(shear):
    lungs = two_boxes(shear=shear)
    vars(lungs)["coverage"] = "whole"
    measured = measure(lungs)
    assert (measured.volume_ml, measured.right.volume_ml, measured.left.volume_ml) == (3360, 1920, 1440)
    assert (measured.opacity_ml, measured.ground_glass_ml, measured.consolidation_ml) == (480, 360, 120)
    assert (measured.opacity_percent, measured.right.opacity_percent, measured.grade) == (14.29, 0, 1)
    assert {name: (zone.volume_ml, zone.opacity_percent) for name, zone in measured.zones.items()} == {
        **{f"right_{level}": (640, 0) for level in ("upper", "middle", "lower")},
        **{"left_upper": (480, 0), "left_middle": (480, 0), "left_lower": (480, 100)},
    }


def test_uneven_slices_count_by_their_own_distances():
    lungs = two_boxes()
    z_mm = np.r_[np.arange(8) * 10, 70 + np.arange(1, 9) * 5.0]
    study = replace(lungs.study, grid=replace(lungs.study.grid, z_mm=z_mm))
    assert measure(replace(lungs, study=study)).right.volume_ml == 16 * (5 * 10 + 7.5 + 6 * 5)


@pytest.mark.parametrize(
    ("percent", "mosmed", "pan"),
    [
        (0, 0, 0),
        (0.2, 1, 1),
        (4.9, 1, 1),
        (5, 1, 2),
        (25, 1, 2),
        (26, 2, 3),
        (49, 2, 3),
        (50, 2, 4),
        (75, 3, 4),
        (76, 4, 5),
    ],
)
def test_grades_and_scores_have_their_published_steps(percent, mosmed, pan):
    assert (grade(percent), lobe_score(percent)) == (mosmed, pan)


@given(reach=st.integers(0, 14), front=st.integers(50, 80))
def test_a_lung_that_reaches_across_the_midline_stays_on_its_side(reach, front):
    right, left = np.zeros((2, 1, 128, 128), bool)
    right[:, 10:120, 10:55] = right[:, front : front + 10, 10 : 64 + reach] = left[:, 10:120, 84:118] = True
    on_left = left_side(outlined(cut(two_boxes().study, np.s_[:1]), right | left).outline, 64)
    assert (on_left[left].all(), on_left[right].any()) == (True, False)


def test_a_phantom_is_measured_as_it_was_made(phantom):
    lungs = Predictor().predict(phantom.study).lungs
    right = phantom.lungs[:, :, :60]
    assert lungs.volume_ml == pytest.approx(phantom.lungs.sum() * voxel_ml(phantom.study), rel=0.04)
    assert lungs.right.volume_ml == pytest.approx(right.sum() * voxel_ml(phantom.study), rel=0.04)
    assert lungs.opacity_ml == pytest.approx(phantom.lesions.sum() * voxel_ml(phantom.study), rel=0.2)
    assert sum(zone.opacity_ml for zone in lungs.zones.values()) == pytest.approx(lungs.opacity_ml, abs=0.1)
    assert (lungs.lobes, lungs.severity_score) == (None, None)


def test_a_childs_lungs_are_found_in_an_adults_field(phantom):
    affine = phantom.study.affine @ np.diag([0.4, 0.4, 0.4, 1])
    child = Study.of(np.pad(phantom.study.hu, ((0, 0), (72, 72), (90, 90)), constant_values=-1000), affine)
    result = Predictor().predict(child)
    assert result.coverage == "whole"
    assert result.lungs.volume_ml == pytest.approx(phantom.lungs.sum() * voxel_ml(child), rel=0.05)


@pytest.mark.parametrize(
    ("box", "coverage"),
    [
        (np.s_[:, :, :], "whole"),
        (np.s_[7:33, :, :], "whole"),  # 10 to 20 mm off each end
        (np.s_[:, 34:96, 16:112], "whole"),  # a field of view that just holds the lungs
        (np.s_[:14, :, :], "part"),
        (np.s_[16:, :, :], "part"),
        (np.s_[18:22, :, :], "part"),
        (np.s_[20:21, :, :], "part"),
        (np.s_[:, :, 38:90], "part"),  # a field of view for the heart
    ],
    ids=str,
)
def test_a_part_of_a_clear_chest_is_measured_and_never_clears_it(box, coverage):
    result = Predictor().predict(cut(make_phantom(4).study, *box))
    expected = ("ok", "clear", True) if coverage == "whole" else ("incomplete", None, False)
    assert (result.coverage, (result.status, result.label, result.calibrated)) == (coverage, expected)
    assert (result.probabilities is None) == (result.lungs.zones is None) == (coverage == "part")
    assert result.lungs.volume_ml > 0


@pytest.mark.parametrize("axes", ["LPS", "IRA"])
def test_a_mask_lies_on_its_sources_grid_and_holds_what_was_measured(tmp_path, axes):
    thin = make_phantom(1, lesion_share=0.3, shape=(200, 96, 120))
    source = save_nifti(thin.study, tmp_path / "a.nii.gz", axes)
    (result,) = json_lines(run_command("predict", source, "--masks", "--json", "--output", tmp_path / "out"))
    path, lungs = tmp_path / "out" / result["files"]["masks"], result["lungs"]
    assert nibabel.load(path).shape == nibabel.load(source).shape == SimpleITK.ReadImage(path).GetSize()
    np.testing.assert_allclose(nibabel.load(path).affine, nibabel.load(source).affine, atol=1e-4)
    mask = load_study(path).hu
    assert 2 * (thin.lungs & (mask > 0)).sum() / (thin.lungs.sum() + (mask > 0).sum()) > 0.95
    assert (mask[:, :, :55] != 2).all() and (mask[:, :, 65:] != 1).all()
    assert (mask > 0).sum() * voxel_ml(thin.study) == pytest.approx(lungs["volume_ml"], rel=0.01)
    assert (mask == 3).sum() * voxel_ml(thin.study) == pytest.approx(lungs["ground_glass_ml"], rel=0.03)
    (row,) = read_rows(tmp_path / "out/results.csv")
    assert (row["coverage"], float(row["left_opacity_ml"])) == ("whole", lungs["left"]["opacity_ml"])


@pytest.fixture(scope="module")
def lobes(phantom):
    """Each voxel's lobe, as an index of LOBES, or -1. As other programs do, it leaves out the lesions."""
    height, is_left = np.indices(phantom.lungs.shape)[0], np.arange(120) >= 60
    lobes = np.where(is_left, np.where(height > 16, 3, 4), 2 - np.digitize(height, [13, 19]))
    return np.where(phantom.lungs & ~phantom.lesions, lobes, -1), np.where(phantom.lungs, lobes, -1)


def save_mask(phantom, values, path):
    path.parent.mkdir(exist_ok=True, parents=True)
    return save_nifti(replace(phantom.study, hu=values.astype(np.int16)), path, "RAS")


@pytest.mark.parametrize("form", ["lungmask", "TotalSegmentator", "a file a lobe", "a folder of studies' masks"])
def test_each_programs_lobes_are_measured(phantom, lobes, tmp_path, form):
    stated, true = lobes
    study = save_dicom(slices_of(phantom.study), tmp_path / "study17")
    masks = tmp_path / "masks"
    if form == "a file a lobe":
        for index, (side, level) in enumerate(name.split("_") for name in LOBES):
            save_mask(phantom, stated == index, masks / f"lung_{level}_lobe_{side}.nii.gz")
    elif form == "TotalSegmentator":
        other_organs = np.where(phantom.lungs, 0, np.indices(stated.shape)[1] % 9)
        masks = save_mask(phantom, np.array([*TOTAL_SEGMENTATOR, 0])[stated] + other_organs, masks / "a.nii.gz")
    else:
        file = save_mask(phantom, np.array([*LUNGMASK, 0])[stated], masks / "study17_lobes.nii.gz")
        masks = file if form == "lungmask" else masks
    (result,) = json_lines(run_command("predict", study, "--lobes", masks, "--json"))
    measured = result["lungs"]["lobes"]
    for index, name in enumerate(LOBES):
        assert measured[name]["volume_ml"] == pytest.approx((true == index).sum() * voxel_ml(phantom.study), rel=0.08)
    assert sum(own["opacity_ml"] for own in measured.values()) == pytest.approx(result["lungs"]["opacity_ml"], abs=0.1)
    assert 0 < result["lungs"]["severity_score"] == sum(lobe_score(own["opacity_percent"]) for own in measured.values())


def test_a_mask_that_is_not_this_studys_lobes_costs_only_the_lobes(phantom, lobes, tmp_path):
    study, predictor = save_nifti(phantom.study, tmp_path / "a.nii"), Predictor()
    (tmp_path / "junk.nii").write_text("no mask")
    (tmp_path / "empty").mkdir()
    for mask, cause in {
        save_mask(phantom, np.array([1, 1, 1, 2, 2, 0])[lobes[0]], tmp_path / "sides.nii"): "does not hold the lobes",
        save_nifti(make_phantom(2).study, tmp_path / "other.nii"): "is not on the grid",
        tmp_path / "junk.nii": "is not a NIfTI",
        tmp_path / "empty": "has no lobe mask",
    }.items():
        result = predictor.predict(study, lobes=mask)
        assert result.not_written["lobes"].startswith(f"{mask} {cause}")
        assert replace(result, not_written={}) == predictor.predict(study)


def test_one_studys_mask_is_not_laid_over_others_and_a_new_one_is_taken_up(phantom, lobes, tmp_path):
    studies = [save_nifti(phantom.study, tmp_path / f"{name}.nii") for name in "ab"]
    mask = save_mask(phantom, np.array([*LUNGMASK, 0])[lobes[0]], tmp_path / "masks/a.nii.gz")
    outcome = run_command("predict", *studies, "--lobes", mask)
    assert (outcome.exit_code, "the lobes of one study" in outcome.stderr) == (2, True)
    for option, expected in ((), [False, False]), (("--lobes", mask.parent), [True, False]):
        results = json_lines(run_command("predict", *studies, *option, "--json", "--output", tmp_path / "out"))
        assert [bool(result["lungs"]["lobes"]) for result in results] == expected


def test_coverage_agrees_with_the_table_of_real_studies(data):
    predictor, folder = Predictor(), data / "ct_studies"
    meant = {"chest": "whole", "part": "part", "slice": "part", "none": None}
    for row in read_rows(folder / "studies.csv"):
        assert predictor.predict(folder / row["image"]).coverage == meant[row["covers"]], row["image"]


def test_sides_agree_with_published_lobes(data):
    for name in ("lidc_0009", "lidc_0010"):
        lobes = load_study(path := data / f"ct_studies/masks/{name}_lobes.nii.gz")
        lungs = Predictor().predict(data / f"ct_studies/{name}.nii.gz", lobes=path).lungs
        volumes = np.bincount(lobes.hu.ravel())[1:] * voxel_ml(lobes)
        assert lungs.right.volume_ml / lungs.volume_ml == pytest.approx(volumes[:3].sum() / volumes.sum(), abs=0.01)
        assert [own.volume_ml for own in lungs.lobes.values()] == pytest.approx(volumes, rel=0.1)
