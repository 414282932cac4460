"""Write the benchmark's series and models.

python -m scripts.benchmark.inputs FOLDER [--like STUDY]
"""

import argparse
import gzip
import json
from dataclasses import replace
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate

from covid_bundle.export import write_bundle
from covid_bundle.imaging import Study, load_study
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.inference import load_model
from covid_bundle.output import atomic
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.phantoms.export import dicom_slices
from covid_bundle.weights import build_network

SLICE_MM = {50: 5.0, 300: 1.0, 1000: 0.5}
RESNETS = {"resnet18": 3, "resnet18_every_slice": 0}  # and their slice_gap_mm


def stretched(source: Study, count: int) -> Study:
    """The source's slices, repeated or left out until there are ``count``."""
    affine = source.affine.copy()
    affine[:3, 0] *= SLICE_MM[count] / source.spacing[0]
    hu = np.minimum(source.hu, 3071)[np.linspace(0, len(source.hu) - 1, count).round().astype(int)]
    return Study.of(hu, affine)


def write_nifti(path: Path, study: Study) -> None:
    """In the order of axes, and with the compression, that converters from DICOM use."""
    image = nibabel.Nifti1Image(study.hu.T, RAS_TO_LPS @ study.affine[:, [2, 1, 0, 3]])
    with atomic(path) as draft:
        draft.write_bytes(gzip.compress(image.to_bytes(), 6))


def write_series(folder: Path, source: Study, count: int, compressed: bool) -> None:
    with atomic(folder) as draft:
        draft.mkdir()
        for dataset in dicom_slices(stretched(source, count), f"{count}-{compressed:d}"):
            if compressed:
                encoded = imagecodecs.jpeg8_encode(dataset.pixel_array, lossless=True, predictor=1, bitspersample=12)
                dataset.PixelData = encapsulate([bytes(encoded)])
                dataset["PixelData"].VR = "OB"
                dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
            dataset.save_as(draft / f"{dataset.InstanceNumber:04}.dcm", enforce_file_format=True)


def write_resnet(folder: Path, gap_mm: float) -> None:
    """Untrained, like the stock script's, and at its 224 px."""
    shipped = load_model().info
    settings = replace(shipped.preprocessing, image_size=224, slice_gap_mm=gap_mm)
    info = replace(shipped, id=folder.name, network="resnet18", network_arguments={}, preprocessing=settings)
    write_bundle(info, build_network(info), (), folder, load_model().outliner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--like", type=Path)
    arguments = parser.parse_args()
    like, folder = arguments.like, arguments.folder
    source = load_study(like) if like else make_phantom(0, lesion_share=0.3, shape=(100, 512, 512)).study
    assert isinstance(source, Study)
    series = {f"{count} {form}": (count, form != "plain") for count in SLICE_MM for form in ("plain", "JPEG lossless")}
    paths = {name: folder / name.replace(" ", "_") for name in series}
    for name, form in series.items():
        if not paths[name].exists():
            write_series(paths[name], source, *form)
    paths["300 NIfTI"] = folder / "300.nii.gz"
    if not paths["300 NIfTI"].exists():
        write_nifti(paths["300 NIfTI"], stretched(source, 300))
    for name, gap_mm in RESNETS.items():
        if not (folder / name).exists():
            write_resnet(folder / name, gap_mm)
    print(json.dumps({name: str(path) for name, path in paths.items()}))


if __name__ == "__main__":
    main()
