"""The public studies in Hounsfield units, with what is known of each."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from scripts.shipped_model.sources import CLEAR, OTHER, VOLUME_FINDINGS, read_rows

NO_LUNG = "no_lung"
FOLD_COUNT = 3
MASKED_SITES = ("coronacases", "radiopaedia", "sirm")
PATIENT_RUNS = tuple(f"fold_{number + 1}" for number in range(FOLD_COUNT))
SOURCE_RUNS = tuple(f"without_{site}" for site in MASKED_SITES)
FINAL = "final"
# Model-labelled, as such studies are in ct_studies: each has ground glass or consolidation beyond its tumour.
TUMOURS_WITH_OPACITY = ("tumour_a.nii.gz", "tumour_b.nii.gz")
WITHOUT_LUNG = (
    "volumes/abdomen_no_lung.nii.gz",
    "volumes/skull_phantom.nii.gz",
    "dicom_forms/tilted_head",
    "dicom_forms/enhanced_ct_brain.dcm",
)


@dataclass(frozen=True)
class PublicStudy:
    """``label`` is one of the shipped classes, or NO_LUNG. ``covers`` is chest, part, slice or none."""

    image: Path
    label: str
    patient: str
    site: str
    covers: str
    lung_mask: Path | None = None
    lesion_mask: Path | None = None


def public_studies(data: Path) -> list[PublicStudy]:
    studies = []
    for row in read_rows(data / "ct_studies/studies.csv"):
        image, lungs, lesions = (data / "ct_studies" / row[column] for column in ("image", "lung_mask", "lesion_mask"))
        label = OTHER if row["label"] == "non_covid" else row["label"]  # an opacity like pneumonia, in a cancer patient
        masks = lungs if row["lung_mask"] else None, lesions if row["lesion_mask"] else None
        studies.append(PublicStudy(image, label, row["patient"], row["site"], row["covers"], *masks))
    for row in read_rows(data / "volumes/labels.csv"):
        label = OTHER if row["image"] in TUMOURS_WITH_OPACITY else VOLUME_FINDINGS.get(row["finding"], CLEAR)
        studies.append(PublicStudy(data / "volumes" / row["image"], label, row["patient"], row["site"], "chest"))
    return studies + [PublicStudy(data / path, NO_LUNG, Path(path).stem, "other", "none") for path in WITHOUT_LUNG]


def patient_folds(studies: list[PublicStudy]) -> dict[str, int]:
    """Each patient's fold, from 0. The patients of each kind go, largest first, to the fold that has fewest of it."""
    kinds: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for study in studies:
        kinds[study.label, study.site if study.lesion_mask else study.covers][study.patient] += 1
    folds = {}
    for patients in kinds.values():
        sizes = [0] * FOLD_COUNT
        for patient, count in patients.most_common():
            folds[patient] = sizes.index(min(sizes))
            sizes[folds[patient]] += count
    return folds


def held_out_patients(studies: list[PublicStudy]) -> dict[str, set[str]]:
    """Those whom each run never sees. A run without a source of masks also leaves out a fold of the other patients."""
    folds = patient_folds(studies)
    runs = {
        name: {patient for patient, fold in folds.items() if fold == number} for number, name in enumerate(PATIENT_RUNS)
    }
    for number, (name, site) in enumerate(zip(SOURCE_RUNS, MASKED_SITES, strict=True)):
        runs[name] = {
            study.patient
            for study in studies
            if (study.site == site if study.lesion_mask else folds[study.patient] == number)
        }
    return runs | {FINAL: set()}
