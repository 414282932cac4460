"""How far readers agree, and what they agree on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from sklearn.metrics import cohen_kappa_score

from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN
from covid_bundle.integrations.label.readings import Reading
from covid_bundle.output import atomic


def write_agreed_mask(files: Sequence[Path], path: Path) -> None:
    """What at least half of the readers have marked, of those who drew on the same series as the first."""
    images: list[Any] = [nibabel.load(file) for file in files]
    alike = [np.asarray(image.dataobj) for image in images if _on_one_grid(image, images[0])]
    agreed = 2 * np.sum(alike, 0, np.uint16) >= len(alike)
    with atomic(path) as draft:
        nibabel.Nifti1Image(agreed.view(np.uint8), images[0].affine, images[0].header).to_filename(draft)


def agreement(readings: Mapping[str, Sequence[Reading]]) -> Iterator[dict[str, object]]:
    """A row for each two readers who share a study. ``readings`` are by study, in the order of the readers' names."""
    shared = defaultdict(list)
    for own in readings.values():
        for one, other in combinations(own, 2):
            shared[one.reader, other.reader].append((one, other))
    for (reader, other_reader), pairs in sorted(shared.items()):
        labels = np.array([(one.label, other.label) for one, other in pairs if one.label and other.label])
        row: dict[str, object] = {"reader": reader, "other_reader": other_reader, "labelled_by_both": len(labels)}
        row["same_label"] = float(np.mean(labels[:, 0] == labels[:, 1])) if len(labels) else None
        row["kappa"] = float(cohen_kappa_score(*labels.T)) if len(np.unique(labels)) > 1 else None
        for column, name in ((LUNG_COLUMN, "lung"), (LESION_COLUMN, "lesion")):
            dices = [dice for pair in pairs if (dice := _dice(*(each.masks.get(column) for each in pair))) is not None]
            row |= {f"{name}_studies": len(dices), f"{name}_dice": float(np.mean(dices)) if dices else None}
        yield row


def _dice(file: Path | None, other_file: Path | None) -> float | None:
    """None unless both have drawn on one series, and either has marked anything."""
    if not (file and other_file):
        return None
    images: list[Any] = [nibabel.load(file), nibabel.load(other_file)]
    if not _on_one_grid(*images):
        return None
    one, other = (np.asarray(image.dataobj) for image in images)
    marked = np.count_nonzero(one) + np.count_nonzero(other)
    return float(2 * np.count_nonzero(one & other) / marked) if marked else None


def _on_one_grid(one: Any, other: Any) -> bool:
    return bool(one.shape == other.shape and np.allclose(one.affine, other.affine, atol=0.01))
