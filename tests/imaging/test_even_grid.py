"""The volumes that we write open in ITK, with each voxel where DICOM has it."""

import numpy as np
import pytest
import SimpleITK

from covid_bundle import load_study
from covid_bundle.cohort.masks import read_masked
from covid_bundle.imaging import find_scan
from covid_bundle.reports.volumes import write_volume
from tests.support import save_dicom, slices_of


def tilted(datasets):
    angle = np.radians(20)
    for dataset in datasets:
        dataset.ImageOrientationPatient = [1, 0, 0, 0, round(np.cos(angle), 6), round(-np.sin(angle), 6)]
    return datasets


def with_a_hole(datasets):
    return datasets[:25] + datasets[26:]


@pytest.mark.parametrize("change", [tilted, with_a_hole])
def test_each_voxel_is_written_in_its_place_and_comes_back_as_a_mask(phantom, tmp_path, change):
    datasets = slices_of(phantom.study)
    for number, dataset in enumerate(datasets):  # nearer, so that one may be missing
        dataset.ImagePositionPatient = [0, 0, -5 * number]
    study = load_study(folder := save_dicom(datasets := change(datasets), tmp_path / "study"))
    write_volume(tmp_path / "ct.nii", study.hu, study)
    image = SimpleITK.ReadImage(tmp_path / "ct.nii")
    for dataset in datasets:
        across, down = np.reshape(dataset.ImageOrientationPatient, (2, 3)) * np.c_[dataset.PixelSpacing[::-1]]
        for row, column in ((30, 40), (60, 75)):
            index = image.TransformPhysicalPointToIndex(dataset.ImagePositionPatient + row * down + column * across)
            assert image[index] == int(dataset.pixel_array[row, column]) - 1024

    write_volume(tmp_path / "mask.nii", (study.hu > 0).view(np.uint8), study)
    np.testing.assert_array_equal(read_masked(find_scan(folder), tmp_path / "mask.nii", None).lungs, study.hu > 0)
