"""Train the shipped outliner, and the shorter runs that estimate how it does on patients that it never saw.

    python -m scripts.shipped_model.train_outliner DATA TABLE FOLDER [RUN]...

TABLE is what ``outliner_table`` wrote. Each run goes into FOLDER, and goes on where it was if it is started again.
"""

import argparse
import zlib
from pathlib import Path

import yaml

from covid_bundle.cohort.table import Case, read_cases
from covid_bundle.output import write_csv
from covid_bundle.workflows.launch import train
from scripts.shipped_model.studies import FINAL, held_out_patients, public_studies

CARD = Path(__file__).with_name("outliner_card.yaml")
FOLD_EPOCHS, FINAL_EPOCHS = 4, 18
# The teacher saw the patients that are held out, so the lesions that it drew would pass their masks on. The other two
# answer faults that held-out patients showed.
FINAL_ONLY = ("taught", "uneven_diaphragm", "breathed_out")
WATCHED_ONE_IN = 25  # of the patients known by pictures, who validate so that a diverging run is seen


def split_of(case: Case, held_out: set[str], studied: set[str]) -> str:
    if case.patient in held_out:
        return "test"
    watched = case.patient not in studied and zlib.crc32(str(case.patient).encode()) % WATCHED_ONE_IN == 0
    return "val" if watched else "train"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "table", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("runs", nargs="*", help="by default all")
    arguments = parser.parse_args()
    folder, studies = arguments.folder, public_studies(arguments.data)
    runs, studied = held_out_patients(studies), {study.patient for study in studies}
    cases = read_cases(arguments.table, labelled=False)
    for name in arguments.runs or runs:
        used = [case for case in cases if name == FINAL or case.columns["group"] not in FINAL_ONLY]
        rows = [case.to_row(folder) | {"split": split_of(case, runs[name], studied)} for case in used]
        write_csv(folder / f"{name}.csv", list(rows[0]), rows)
        epochs = FINAL_EPOCHS if name == FINAL else FOLD_EPOCHS
        train(
            folder / f"{name}.csv",
            folder / name,
            recipe="outlining",
            resume=True,
            epochs=epochs,
            val_interval=1000,  # so the last epoch is kept, and no data chooses one
            model_card=yaml.safe_load(CARD.read_text()),
        )


if __name__ == "__main__":
    main()
