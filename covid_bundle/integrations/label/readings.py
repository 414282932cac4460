"""What each reader has said of each study. One reader's never replaces another's."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from covid_bundle import formats
from covid_bundle.classes import Classes
from covid_bundle.cohort.masks import Mask
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN
from covid_bundle.imaging import Study
from covid_bundle.integrations.label.catalogue import digest
from covid_bundle.output import atomic, write_json
from covid_bundle.reports.volumes import write_volume

UNNAMED = "unnamed"
RECORD, MASKS = "reading.json", "masks"


@dataclass(frozen=True)
class Reading:
    """``masks`` has a NIfTI file for each of a cohort table's mask columns that the reader has outlined."""

    reader: str
    label: str | None
    masks: Mapping[str, Path]


class Readings:
    def __init__(self, work: Path) -> None:
        self.folder = work / "readings"
        self._adopt_single_labels(work)

    def study_ids(self) -> list[str]:
        return sorted({record.parents[1].name for record in self.folder.glob(f"*/*/{RECORD}")})

    def of(self, image_id: str) -> list[Reading]:
        readings = (self._read(record.parent) for record in (self.folder / image_id).glob(f"*/{RECORD}"))
        return sorted(readings, key=lambda reading: reading.reader)

    def save_label(self, image_id: str, reader: str, label: str | None) -> None:
        """With None, she keeps the class that she has given before, if any."""
        folder = self.folder / image_id / digest(reader)
        if label or not (folder / RECORD).exists():
            write_json(folder / RECORD, formats.READING.stamp({"reader": reader, "label": label}))

    def save_masks(self, image_id: str, reader: str, masks: Mapping[str, Mask], study: Study) -> None:
        with atomic(self.folder / image_id / digest(reader) / MASKS) as draft:
            for column, mask in masks.items():
                write_volume(draft / f"{column}.nii.gz", mask.view("u1"), study)

    def _read(self, folder: Path) -> Reading:
        files = {column: folder / MASKS / f"{column}.nii.gz" for column in (LUNG_COLUMN, LESION_COLUMN)}
        return Reading(
            **formats.READING.read(folder / RECORD), masks={own: file for own, file in files.items() if file.exists()}
        )

    def _adopt_single_labels(self, work: Path) -> None:
        """Up to release 0.3.0 a study had one label, in MONAI Label's own folder, whoever had given it."""
        for file in work.glob("labels/final/*.json"):
            if not (self.folder / file.stem).exists():
                self.save_label(file.stem, UNNAMED, json.loads(file.read_bytes())["label"])


def agreed_label(readings: Iterable[Reading], classes: Classes) -> str | None:
    """That of most readers. Failing that, "not positive", if most say one thing or another of that kind."""
    votes = Counter(reading.label for reading in readings if reading.label)
    if not votes:
        return None
    ((label, count),) = votes.most_common(1)
    if 2 * count > votes.total():
        return label
    return classes.positive_or_not().names[0] if 2 * votes[classes.positive] < votes.total() else None
