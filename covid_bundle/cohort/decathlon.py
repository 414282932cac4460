"""A Decathlon-style JSON list of cases, as MONAI's tools use them, read as a table."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covid_bundle.cohort.lines import check_table_file
from covid_bundle.cohort.sheet import Sheet
from covid_bundle.errors import CohortError, first_line
from covid_bundle.imaging.volume import VOLUME_SUFFIXES

logger = logging.getLogger(__name__)
SECTIONS = ("training", "validation", "test", "testing")


def read_decathlon(path: Path) -> Sheet:
    """An entry's keys become columns, and its section the split. Lines are the entries, counted through the file.

    A number under ``label`` gets its name from ``labels``, if the file has them, and a file there is the
    ``lesion_mask``. Test entries without a label, which is how such lists usually come, are left out.
    """
    content = _read_json(path)
    sections = {name: content[name] for name in SECTIONS if content.get(name)}
    if not sections or not all(isinstance(entries, list) for entries in sections.values()):
        raise CohortError(f"{path} has no list of cases under training, validation or test.")
    entries = [(section, entry) for section, listed in sections.items() for entry in listed]
    names, rows = _class_names(content.get("labels")), {}
    for number, (section, entry) in enumerate(entries, 1):
        cells = dict(entry) if isinstance(entry, dict) else {"image": entry}
        if section.startswith("test") and cells.keys() <= {"image"}:
            continue
        cells["label"] = _label(cells.get("label"), names)
        if names and cells["label"].isdecimal() and cells["label"] not in names.values():
            raise CohortError(f"{path}, entry {number}, has the label {cells['label']}, which labels does not name.")
        if cells["label"].lower().endswith(VOLUME_SUFFIXES):
            cells = {"lesion_mask": cells["label"], **cells, "label": ""}
        rows[number] = {key: _text(value) for key, value in cells.items()} | {"split": section}
    if not rows:
        raise CohortError(f"{path} has no entry with a label.")
    if unlabelled := len(entries) - len(rows):
        logger.warning("Left out %d test entries of %s, which have no label.", unlabelled, path)
    if {row["split"] for row in rows.values()} == {"training"}:  # a lone list is not yet split
        rows = {number: row | {"split": ""} for number, row in rows.items()}
    header = list(dict.fromkeys(["image", *(key for row in rows.values() for key in row)]))
    lines = [(number, [row.get(key, "") for key in header]) for number, row in rows.items()]
    return Sheet(path, header, lines, "entry")


def _read_json(path: Path) -> dict[str, Any]:
    check_table_file(path)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CohortError(f"{path} cannot be read as JSON: {first_line(error)}.") from error
    return content if isinstance(content, dict) else {}


def _class_names(labels: object) -> dict[str, str]:
    """By number, whichever way round the file has them."""
    if isinstance(labels, list):
        labels = dict(enumerate(labels))
    if not isinstance(labels, dict):
        return {}
    pairs = ((str(key), _text(value)) for key, value in labels.items())
    return dict((key, value) if key.isdecimal() else (value, key) for key, value in pairs)


def _label(value: object, names: Mapping[str, str]) -> str:
    if isinstance(value, list) and len(value) > 1 and value.count(1) == 1 and value.count(0) == len(value) - 1:
        value = value.index(1)  # one-hot
    return names.get(_text(value), _text(value))


def _text(value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _text(value[0])
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    missing = value is None or (isinstance(value, float) and not math.isfinite(value))  # pandas writes NaN
    return "" if missing else str(value).strip()
