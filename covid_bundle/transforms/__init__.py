"""MONAI transforms for 3D CT, each with an array and a dictionary form.

>>> pipeline = Compose([LoadStudy(), DropNonInformativeSlices(), CropToLungs(), WindowCT(), ExtractSlices(224)])
>>> slices = pipeline("export/study17")
>>> slices.shape[1:]
torch.Size([1, 224, 224])
>>> len(slices) == len(slices.meta["slice_index"]) == len(slices.meta["z_mm"])  # where each came from
True
"""

from covid_bundle.transforms.crop_to_lungs import CropToLungs, CropToLungsd
from covid_bundle.transforms.drop_slices import DropNonInformativeSlices, DropNonInformativeSlicesd
from covid_bundle.transforms.extract_slices import ExtractSlices, ExtractSlicesd
from covid_bundle.transforms.find_lungs import FindLungs, FindLungsd
from covid_bundle.transforms.load_study import LoadStudy, LoadStudyd
from covid_bundle.transforms.model import ModelInput, ModelInputd, ModelResultd
from covid_bundle.transforms.window_ct import WindowCT, WindowCTd

__all__ = [
    "CropToLungs",
    "CropToLungsd",
    "DropNonInformativeSlices",
    "DropNonInformativeSlicesd",
    "ExtractSlices",
    "ExtractSlicesd",
    "FindLungs",
    "FindLungsd",
    "LoadStudy",
    "LoadStudyd",
    "ModelInput",
    "ModelInputd",
    "ModelResultd",
    "WindowCT",
    "WindowCTd",
]
