"""The model card that goes into every bundle."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from covid_bundle.inference.model import ModelInfo
from covid_bundle.reports.wording import METRIC_NAMES, format_estimate

SHOWN = ("auc", "sensitivity", "specificity")
SPLIT_NOTES = {
    "val": "Validation data chose the epoch, the calibration and the threshold, so these figures flatter the model.",
}


def with_results(info: ModelInfo, report: dict[str, Any]) -> ModelInfo:
    """Keep those figures of an evaluation that the card shows: the positive class's, against all others."""
    sources = {f"{column} {name}": own for column in ("site", "scanner") for name, own in _groups(report, column)}
    summaries = {"All": report["by_image"], "All, by patient": report["by_patient"], **sources}
    rows = {
        name: {"n": own["n"], "patients": own["patients"]}
        | {metric: own["by_class"][info.classes.positive][metric] for metric in SHOWN}
        for name, own in summaries.items()
        if own
    }
    results = info.training.get("results", {}) | {report["split"]: rows}
    return replace(info, training=info.training | {"results": results})


def _groups(report: dict[str, Any], column: str) -> list[tuple[str, Any]]:
    """Scanners stand in for sites where the table names none."""
    unwanted = column == "scanner" and "site" in report["by_column"]
    return [] if unwanted else list(report["by_column"].get(column, {}).items())


def model_card(info: ModelInfo) -> str:
    """The card as Markdown."""
    training, settings = info.training, info.preprocessing
    decision = info.study_decision or info.image_decision
    calibration = "calibrated on validation studies or patients" if decision.calibrated else "not calibrated"
    splits = list(training["cases"])
    counts = [
        f"| {_text(name)} | {' | '.join(str(training['cases'][split].get(name, 0)) for split in splits)} |"
        for name in info.classes.names
    ]
    lines = [
        f"# Model {info.id}",
        "",
        "**For research only. It is not a medical device, and must not be used for diagnosis.**",
        "",
        f"A {info.network} of {training['parameters']:,} parameters for chest "
        f"{'CT' if settings.modality == 'ct' else 'radiographs'}, at {settings.image_size} px. "
        f"It gives {_text(info.classes.positive)} from a probability of {decision.threshold:.3f}, {calibration}.",
        "",
        "```",
        "covid-bundle predict STUDY --model THIS_FOLDER",
        "```",
        "",
        "## Data",
        "",
        *([_text(info.card["data"]), ""] if info.card.get("data") else []),
        f"| Class | {' | '.join(splits)} |",
        "|---" * (len(splits) + 1) + "|",
        *counts,
        "",
        "## Terms of use",
        "",
        "LICENSE covers the configs. "
        + _text(info.card.get("terms") or "The terms of the training data apply to the weights."),
        "",
        "## Results",
        "",
        f"Epoch {training['best']['epoch']} of {len(training['epochs'])} was kept. Figures are for "
        f"{_text(info.classes.positive)} against the rest, with 95 % intervals from a bootstrap over patients. "
        "A row that is one picture is judged uncalibrated; a volume or a patient at the threshold above.",
        "",
        *_result_tables(training.get("results", {})),
        "## Known failures and limits",
        "",
        "- Other scanners, hospitals and populations than those above may give worse results.",
        *(f"- {_text(limit)}" for limit in (*info.known_failures, *info.caveats)),
    ]
    return "\n".join(lines) + "\n"


def _result_tables(results: dict[str, dict[str, Any]]) -> Iterator[str]:
    for split, rows in reversed(results.items()):
        yield f"| Split: {split} | n | Patients | {' | '.join(METRIC_NAMES[metric] for metric in SHOWN)} |"
        yield "|---" * (len(SHOWN) + 3) + "|"
        for name, row in rows.items():
            figures = " | ".join(format_estimate(row[metric]) for metric in SHOWN)
            yield f"| {_text(name)} | {row['n']} | {row['patients']} | {figures} |"
        yield from ["", SPLIT_NOTES[split], ""] if split in SPLIT_NOTES else [""]


def _text(text: str) -> str:
    """Keep a user's words from being read as Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|#&!~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
