"""Fingerprints of the public files behind the shipped model, whose own are only of varied copies of them.

python -m scripts.shipped_model.seen DATA BUNDLE
"""

import sys
from pathlib import Path

from covid_bundle.cohort.cache import prepare_cases
from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.formats import FINGERPRINTS
from covid_bundle.inference import Model, load_model
from covid_bundle.output import write_lines
from scripts.shipped_model.build_table import TESTED_ONLY
from scripts.shipped_model.studies import public_studies


def sources(data: Path) -> list[Case]:
    """The classifier's training pictures; and all pictures and volumes that the outliner or the rule has had."""
    cropped = read_cases(data / "ct_slices/by_patient.csv")
    return [
        *(case for case in cropped if case.split == "train" and case.columns["site"] != TESTED_ONLY),
        *read_cases(data / "ct_sources/three_class.csv"),
        *(Case(study.image, study.label) for study in public_studies(data)),
    ]


def add_sources(data: Path, model: Model) -> None:
    prepared, _ = prepare_cases(sources(data), model.info.preprocessing, outliner=model.outliner_onnx)
    write_lines(model.file(FINGERPRINTS), model.fingerprints() | {each.fingerprint for each in prepared})


if __name__ == "__main__":
    add_sources(Path(sys.argv[1]), load_model(sys.argv[2]))
