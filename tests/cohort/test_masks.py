import json
from dataclasses import replace

import numpy as np
import pytest

from covid_bundle.cohort.cache import Exclusion
from covid_bundle.cohort.masks import read_masked, read_masked_cases
from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.errors import StudyError
from covid_bundle.imaging import Study, find_scan, find_scans
from covid_bundle.output import write_csv
from covid_bundle.phantoms.anatomy import make_phantom
from tests.masks import SHAPE, save_mask, write_masked_cohort
from tests.support import save_dicom, save_nifti, slices_of


@pytest.mark.parametrize("slices", [12, 320])
def test_a_mask_in_any_order_of_axes_lies_on_a_dicom_series_thick_or_thin(tmp_path, slices):
    phantom = make_phantom(4, lesion_share=0.5, shape=(slices, 20, 24))
    scan = find_scan(save_dicom(slices_of(phantom.study), tmp_path / "series"))
    masked = read_masked(scan, None, save_mask(phantom, 3 * phantom.lesions, tmp_path / "lesions.nii", "IRA"))
    read = masked.study.grid.sampled
    assert masked.lungs is None and len(read) == min(slices, 106)
    assert np.array_equal(masked.study.hu, phantom.study.hu[read])
    assert np.array_equal(masked.lesions, phantom.lesions[read])


@pytest.mark.parametrize(("fault", "said"), [("cut", "has 60 x 48 x 11 voxels"), ("moved", "9.0 mm away")])
def test_a_mask_on_another_grid_is_refused_by_name(tmp_path, fault, said):
    phantom = make_phantom(0, shape=SHAPE)
    voxels, affine = phantom.lungs.astype(np.int16), phantom.study.affine.copy()
    if fault == "cut":
        voxels = voxels[:-1]
    else:
        affine[0, 3] += 9
    mask = save_nifti(Study.of(voxels, affine), tmp_path / "wrong.nii")
    with pytest.raises(StudyError, match=rf"wrong\.nii.*{said}"):
        read_masked(find_scan(save_nifti(phantom.study, tmp_path / "ct.nii")), mask, None)


def test_each_study_of_an_export_gets_its_own_mask_and_a_bad_row_stops_no_other(tmp_path):
    phantoms = {f"P{number}": make_phantom(number, shape=SHAPE) for number in range(2)}
    for patient, phantom in phantoms.items():
        save_dicom(slices_of(phantom.study, patient), tmp_path / "export", prefix=patient)
        save_mask(phantom, phantom.lungs, tmp_path / f"{patient}.nii")
    cases = []
    for scan in find_scans(tmp_path / "export"):
        masks = {"lung_mask": tmp_path / f"{scan.tags.patient_id}.nii"}
        cases.append(Case(tmp_path / "export", "", scan.tags.patient_id, study_key=scan.key, masks=masks))
    bad = [replace(cases[0], masks={"lung_mask": tmp_path / "gone.nii"}), replace(cases[0], study_key="other")]
    outcomes = list(read_masked_cases(bad + cases))
    reasons = [each.reason for _, each in outcomes if isinstance(each, Exclusion)]
    assert len(outcomes) == 4 and "gone.nii does not exist" in reasons[0] and "no longer holds" in reasons[1]
    for case, masked in outcomes:
        assert isinstance(masked, Exclusion) or np.array_equal(masked.lungs, phantoms[case.patient].lungs)


def test_a_table_written_elsewhere_still_names_its_masks_and_its_empty_cells(tmp_path):
    cases = read_cases(write_masked_cohort(tmp_path, 3), labelled=False)
    assert [sorted(case.masks) for case in cases] == [["lesion_mask", "lung_mask"], ["lesion_mask"], ["lung_mask"]]
    rows = [case.to_row(tmp_path / "far/away") for case in cases]
    write_csv(tmp_path / "far/away/again.csv", list(rows[0]), rows)
    for again, case in zip(read_cases(tmp_path / "far/away/again.csv", labelled=False), cases, strict=True):
        assert {column: path.resolve() for column, path in again.masks.items()} == case.masks


def test_a_decathlon_label_that_is_a_file_is_the_lesion_mask(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps({"training": [{"image": "a.nii.gz", "label": "b.nii.gz"}]}))
    (case,) = read_cases(tmp_path / "list.json", check_images=False, labelled=False)
    assert (case.label, case.masks) == ("", {"lesion_mask": tmp_path / "b.nii.gz"})
