"""Phantoms as a hospital would export them: DICOM series, a sheet of labels, and a cohort table."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from covid_bundle.formats import TABLE_IN_FOLDER
from covid_bundle.imaging.study import AIR_HU, Study
from covid_bundle.output import atomic, require_unused, write_csv
from covid_bundle.phantoms.anatomy import Phantom, make_phantom
from covid_bundle.progress import track
from covid_bundle.splits import assign_splits

SEEDS_PER_COHORT = 1_000_000
FIRST_SCAN = date(2020, 3, 13)
MANUFACTURER = "covid-bundle phantom"
# DICOM wants these present even where nothing is known.
EMPTY_ELEMENTS = (
    "PatientBirthDate",
    "PatientSex",
    "ReferringPhysicianName",
    "StudyID",
    "PositionReferenceIndicator",
    "KVP",
)


def cohort_member(number: int, seed: int, lesion_share: float) -> Phantom:
    """A cohort's phantom, counting from 0. Those with an odd number have lesions."""
    return make_phantom(seed * SEEDS_PER_COHORT + number, lesion_share=lesion_share * (number % 2))


def write_phantom_cohort(folder: Path, *, studies: int = 30, seed: int = 0, lesion_share: float = 0.35) -> Path:
    """Write ``studies`` phantoms, every second one with ground glass. Returns the cohort table."""
    require_unused(folder)
    labels = ["covid" if number % 2 else "non_covid" for number in range(studies)]
    splits = assign_splits(labels, range(studies), seed)
    cohort, sheet = [], []
    with atomic(folder) as draft:
        for number in track(range(studies), "Making phantoms", "studies"):
            phantom = cohort_member(number, seed, lesion_share)
            patient, image, day = (
                f"{seed * SEEDS_PER_COHORT + number + 1:06d}",
                f"studies/{number + 1:03d}",
                FIRST_SCAN + timedelta(number),
            )
            (draft / image).mkdir(parents=True)
            for dataset in dicom_slices(phantom.study, patient, day):
                dataset.PatientSex, dataset.PatientAge = "FM"[number // 2 % 2], f"{25 + number * 17 % 65:03}Y"
                dataset.save_as(draft / image / f"{dataset.InstanceNumber:04d}.dcm", enforce_file_format=True)
            cohort.append({"image": image, "label": labels[number], "patient": patient, "split": splits[number]})
            sheet.append({"Patient ID": patient, "Test date": day - timedelta(1), "Label": labels[number]})
        write_csv(draft / TABLE_IN_FOLDER, list(cohort[0]), cohort)
        write_csv(draft / "labels.csv", list(sheet[0]), sheet)
    return folder / TABLE_IN_FOLDER


def dicom_slices(study: Study, patient: str, day: date = FIRST_SCAN) -> Iterator[Dataset]:
    """The study as CT images, numbered from the head as scanners do. The same input gives the same UIDs."""
    entropy = [patient, str(day), str(study.hu.shape), str(study.hu.sum())]
    study_uid, series_uid, frame_uid = (uid.generate_uid(entropy_srcs=[*entropy, part]) for part in "123")
    for number, index in enumerate(reversed(range(len(study.hu))), 1):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        elements: dict[Any, Any] = dict.fromkeys(EMPTY_ELEMENTS) | {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": uid.generate_uid(entropy_srcs=[series_uid, str(number)]),
            "StudyInstanceUID": study_uid,
            "SeriesInstanceUID": series_uid,
            "FrameOfReferenceUID": frame_uid,
            "PatientName": f"Phantom^{patient}",
            "PatientID": patient,
            "AccessionNumber": f"A{patient}",
            "StudyDate": f"{day:%Y%m%d}",
            "StudyTime": "120000",
            "Modality": "CT",
            "Manufacturer": MANUFACTURER,
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "BodyPartExamined": "CHEST",
            "PatientPosition": "HFS",
            "SeriesNumber": 1,
            "AcquisitionNumber": 1,
            "InstanceNumber": number,
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [format_number_as_ds(mm) for mm in study.affine[:3] @ [index, 0, 0, 1]],
            "PixelSpacing": [format_number_as_ds(mm) for mm in study.spacing[1:]],
            "SliceThickness": format_number_as_ds(study.spacing[0]),
            "RescaleSlope": 1,
            "RescaleIntercept": AIR_HU,
        }
        dataset.update(elements)
        dataset.set_pixel_data(
            (study.hu[index] - AIR_HU).astype(np.uint16), "MONOCHROME2", 12, generate_instance_uid=False
        )
        yield dataset
