"""Cross-validate the default training, from study labels alone, on the public whole chests.

python -m scripts.cross_validate_volumes DATA FOLDER
"""

import sys
from pathlib import Path

from covid_bundle.cohort.table import Case
from covid_bundle.output import write_csv
from scripts.benchmark.timing import run_python
from scripts.shipped_model.sources import COVID
from scripts.shipped_model.studies import public_studies

FOLDS = 3


def main(data: Path, folder: Path) -> None:
    chests = (study for study in public_studies(data) if study.covers == "chest")
    cases = (
        Case(each.image, COVID if each.label == COVID else "non_covid", each.patient, columns={"site": each.site})
        for each in chests
    )
    rows = [case.to_row(folder) for case in cases]
    write_csv(table := folder / "chests.csv", list(rows[0]), rows)
    command = ("cross-validate", table, "--folds", FOLDS, "--output", folder / "folds", "--resume")
    print(run_python("-m", "covid_bundle", *command).output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
