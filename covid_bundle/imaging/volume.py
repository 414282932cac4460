"""Reading NIfTI, NRRD and MetaImage."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.files import READ_ERRORS, File, unreadable
from covid_bundle.imaging.limits import check_size
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.imaging.study import Study

NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr")
DETACHED_SUFFIXES = (".nhdr", ".mhd", ".hdr")  # headers whose voxels lie in another file
VOLUME_SUFFIXES = (*NIFTI_SUFFIXES, *DETACHED_SUFFIXES, ".nrrd", ".mha")
DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
GZIP_START = b"\x1f\x8b"
TRAILING_BYTES = 2**20
MM_PER_NIFTI_UNIT = {"meter": 1000.0, "micron": 0.001}

Voxels = tuple[NDArray[Any], NDArray[np.float64]]  # voxels, and their affine to LPS


def read_volume(file: File, gap_mm: float = 0) -> Study:
    read = _read_nifti if file.has_suffix(*NIFTI_SUFFIXES) else _read_with_itk
    try:
        if file.member:
            with tempfile.TemporaryDirectory() as folder:
                copy = _copy_out(file, folder)
                if file.has_suffix(*DETACHED_SUFFIXES):
                    _copy_out(file.beside(_data_file(copy)), folder)
                voxels, affine = read(str(copy), file)
        else:
            voxels, affine = read(file.location, file)
    except (*READ_ERRORS, ValueError, LookupError) as error:
        raise unreadable(file, error) from error
    if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise StudyError(file, "has no valid voxel size and orientation")
    return Study.of(voxels, affine, gap_mm)


def _copy_out(file: File, folder: str) -> Path:
    copy = Path(folder, Path(file.member).name)
    with file.open() as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def _data_file(header: Path) -> str:
    if named := DATA_FILE.search(header.read_bytes()):
        return named[1].decode().removeprefix("./")
    return header.stem + (".IMG" if header.suffix.isupper() else ".img")


def bare_array_fault(source: object, affine: ArrayLike) -> StudyError | None:
    """``affine`` is in the source's own coordinates. Every library gives the identity to an array that came bare."""
    if np.array_equal(affine, np.eye(4)):
        return UnsupportedStudyError(source, "does not say how the patient lies: its affine is the identity")
    return None


def _check_forms_agree(file: File, header: Any) -> None:
    """A small turn between them is a registration, and harmless."""
    if header["sform_code"] and header["qform_code"]:
        first, second = header.get_sform()[:3, :3], header.get_qform()[:3, :3]
        sizes = np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0)
        if not np.allclose(*sizes, rtol=0.05) or ((first * second).sum(0) < 0.8 * sizes[0] * sizes[1]).any():
            raise StudyError(file, "has an sform and a qform that disagree on its orientation or voxel size")


def _check_shape(file: File, shape: tuple[int, ...], scalar: bool) -> None:
    if not scalar or len(shape) < 3 or any(size != 1 for size in shape[3:]):
        raise UnsupportedStudyError(file, f"is not one 3D volume of single values; its shape is {shape}")
    check_size(file, *shape[2::-1])


def _read_nifti(path: str, file: File) -> Voxels:
    import nibabel  # here, like SimpleITK below, so that reading DICOM never pays for it

    with open(path, "rb") as stream:
        if file.has_suffix(".gz") and stream.read(2) != GZIP_START:
            raise StudyError(file, "is not compressed, whatever its name says; if it is a NIfTI, name it .nii")
    try:
        image: Any = nibabel.load(path, mmap=False)
    except (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError) as error:
        raise StudyError(file, "is not a NIfTI volume, whatever its name says") from error
    _check_shape(file, image.shape, image.get_data_dtype().kind in "iuf")
    if not (image.header.get("sform_code") or image.header.get("qform_code")):
        raise UnsupportedStudyError(file, "does not say how the patient lies: it has neither qform nor sform")
    if fault := bare_array_fault(file, image.affine):
        raise fault
    _check_forms_agree(file, image.header)
    affine = RAS_TO_LPS @ image.affine
    affine[:3] *= MM_PER_NIFTI_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    voxels = _unzipped_voxels(path, type(image)) if file.has_suffix(".gz") else np.asarray(image.dataobj)
    return voxels.reshape(image.shape[:3]), affine


def _unzipped_voxels(path: str, image_class: Any) -> NDArray[Any]:
    """ISA-L is over twice as fast as the zlib that nibabel would use, and unzipping is most of such a study's time."""
    from isal import igzip, isal_zlib

    try:
        with igzip.open(path) as stream:
            voxels = np.asarray(image_class.from_stream(stream).dataobj)
            stream.read(TRAILING_BYTES)  # the checksum comes at the end
    except isal_zlib.error as error:  # type: ignore[misc]
        raise ValueError("its compressed data is damaged") from error
    return voxels


def _read_with_itk(path: str, file: File) -> Voxels:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
        _check_shape(file, reader.GetSize(), reader.GetNumberOfComponents() == 1 and reader.GetDimension() == 3)
        image = reader.Execute()
    except RuntimeError as error:  # its text is a C++ source location
        raise StudyError(file, "is not a whole NRRD or MetaImage volume") from error
    voxels, affine = itk_voxels(image)
    if fault := bare_array_fault(file, affine):
        raise fault
    if file.has_suffix(".nrrd", ".nhdr") and not image.HasMetaDataKey("NRRD_space"):
        raise UnsupportedStudyError(file, "does not say how the patient lies: it names no space")
    return voxels, affine


def itk_voxels(image: Any) -> Voxels:
    import SimpleITK

    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image).T, affine
