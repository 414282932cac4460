"""Phantoms with their true masks, as a cohort table."""

from dataclasses import replace

import numpy as np

from covid_bundle.output import write_csv
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import save_nifti

SHAPE = (12, 48, 60)


def save_mask(phantom, mask, path, axes="LPS"):
    return save_nifti(replace(phantom.study, hu=mask.astype(np.int16)), path, axes)


def write_masked_cohort(folder, count=10):
    """Without labels. A third of the rows lack each mask, and masks lie another way round than their images."""
    rows = []
    for number in range(count):
        phantom = make_phantom(number, lesion_share=0.7, shape=SHAPE)
        row = {"image": save_nifti(phantom.study, folder / f"{number}.nii").name, "patient": f"ward{number}"}
        row["site"] = "ab"[number % 2]
        if number % 3 != 1:
            row["lung_mask"] = save_mask(phantom, phantom.lungs, folder / f"{number}_lungs.nii.gz", "SRA").name
        if number % 3 != 2:
            row["lesion_mask"] = save_mask(phantom, phantom.lesions, folder / f"{number}_lesions.nii.gz", "AIL").name
        rows.append(row)
    write_csv(folder / "masks.csv", list(rows[0]), rows)
    return folder / "masks.csv"
