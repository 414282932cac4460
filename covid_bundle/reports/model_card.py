"""The model card that goes into every bundle."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from typing import Any

from covid_bundle.caveats import sentences
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.record import OutlinerInfo, SplitResults, TrainingRecord
from covid_bundle.reports.wording import ANY_MODELS_LIMIT, METRIC_NAMES, OUTLINE_METRIC_NAMES, format_estimate
from covid_bundle.settings import ModelCard

SHOWN = ("auc", "sensitivity", "specificity")
SHOWN_OF_OUTLINES = ("lung_dice", "lesion_dice", "opacity_error_points")
UNDESCRIBED_DATA = "Whoever trained this model has not described its data."
USUAL_TERMS = "The terms of the training data apply to the weights."


def with_results(info: ModelInfo, report: dict[str, Any]) -> ModelInfo:
    """Keep those figures of an evaluation that the card shows."""
    if info.outliner and "outlines" in report:
        info = replace(info, outliner=with_outline_results(info.outliner, report["outlines"]))
    return _with_label_results(info, report) if "by_image" in report else info


def with_outline_results(outliner: OutlinerInfo, report: dict[str, Any]) -> OutlinerInfo:
    """``report`` is what an evaluation holds under ``outlines``."""
    summaries = {"All": report, **{f"site {name}": own for name, own in _groups(report, "site")}}
    rows = {
        name: {"n": own["n"], "patients": own["patients"]}
        | {metric: own["overall"][metric] for metric in SHOWN_OF_OUTLINES}
        for name, own in summaries.items()
    }
    return replace(outliner, training=_with_table(outliner.training, report, rows))


def _with_table(training: TrainingRecord, report: dict[str, Any], rows: dict[str, Any]) -> TrainingRecord:
    """A second evaluation of a split stands beside the first, so that no worse table can be made to vanish."""
    names = chain([report["split"]], (f"{report['split']} ({number})" for number in count(2)))
    name = next(name for name in names if name not in training.results or training.results[name].rows == rows)
    return replace(training, results=training.results | {name: SplitResults(rows, tuple(report["caveats"]))})


def _with_label_results(info: ModelInfo, report: dict[str, Any]) -> ModelInfo:
    """The positive class's, against all others."""
    sources = {f"{column} {name}": own for column in ("site", "scanner") for name, own in _groups(report, column)}
    summaries = {"All": report["by_image"], "All, by patient": report["by_patient"], **sources}
    rows = {
        name: {"n": own["n"], "patients": own["patients"]}
        | {metric: own["by_class"][info.classes.positive][metric] for metric in SHOWN}
        for name, own in summaries.items()
        if own
    }
    return replace(info, training=_with_table(info.training, report, rows))


def _groups(report: dict[str, Any], column: str) -> list[tuple[str, Any]]:
    """Scanners stand in for sites where the table names none."""
    unwanted = column == "scanner" and "site" in report["by_column"]
    return [] if unwanted else list(report["by_column"].get(column, {}).items())


def model_card(info: ModelInfo) -> str:
    """The card as Markdown."""
    training, settings = info.training, info.preprocessing
    decision = info.study_decision or info.image_decision
    calibration = "calibrated on validation studies or patients" if decision.calibrated else "not calibrated"
    if info.calibrated_on:
        calibration = "calibrated on {positive} positive and {other} other studies of one cohort".format(
            **info.calibrated_on
        )
    elif info.study_rule:
        mix = ", ".join(f"{100 * share:.0f} % {_text(name)}" for name, share in info.study_rule.class_mix.items())
        calibration = f"from the outlines and the slices' scores together, calibrated for whole chests that are {mix}"
    labelling = "A study is called its likeliest class."
    if decision.threshold is not None:
        positive = _text(info.classes.positive)
        labelling = f"A study is called {positive} when its probability is at least {decision.threshold:.3f}."
    splits = list(training.cases)
    counts = [
        f"| {_text(name)} | {' | '.join(str(training.cases[split].get(name, 0)) for split in splits)} |"
        for name in info.classes.names
    ]
    lines = [
        f"# Model {info.id}",
        "",
        "**For research only. It is not a medical device, and must not be used for diagnosis.**",
        "",
        f"A {_text(info.network)} of {training.parameters:,} parameters for chest "
        f"{'CT' if settings.modality == 'ct' else 'radiographs'}, at {settings.image_size} px. "
        f"{labelling} Probabilities are {calibration}.",
        "",
        "```",
        "covid-bundle predict STUDY --model THIS_FOLDER",
        "```",
        "",
        "## Data",
        "",
        *([_text(info.card.data), ""] if info.card.data else []),
        f"| Class | {' | '.join(splits)} |",
        "|---" * (len(splits) + 1) + "|",
        *counts,
        "",
        *(_outliner_section(info.outliner) if info.outliner else []),
        "## Terms of use",
        "",
        f"LICENSE covers the configs. {_text(info.card.terms or USUAL_TERMS)}",
        *(
            ["", f"The outliner has terms of its own. {_text(info.outliner.card.terms or USUAL_TERMS)}"]
            if info.outliner
            else []
        ),
        "",
        "## Results",
        "",
        f"Epoch {training.best['epoch']} of {len(training.epochs)} was kept. Figures are for "
        f"{_text(info.classes.positive)} against the rest, with 95 % intervals from a bootstrap over patients. "
        "A row that is one picture is judged uncalibrated; a volume or a patient as said above.",
        "",
        *_result_tables(training.results, SHOWN, sentences(info.caveats)),
        "## Known failures and limits",
        "",
        f"- {ANY_MODELS_LIMIT}",
        *(f"- {_text(limit)}" for limit in (*info.card.known_failures, *sentences(info.caveats))),
    ]
    return "\n".join(lines) + "\n"


def data_license(info: ModelInfo) -> str:
    """What the MONAI model zoo keeps in docs/data_license.txt."""
    paragraphs = _data_and_terms(f"model {info.id}", info.card)
    if info.outliner:
        paragraphs += _data_and_terms(f"its outliner {info.outliner.id}", info.outliner.card)
    return "\n\n".join(textwrap.fill(paragraph.strip(), 100) for paragraph in paragraphs) + "\n"


def _data_and_terms(name: str, card: ModelCard) -> list[str]:
    return [f"The data of {name}", card.data or UNDESCRIBED_DATA, "Terms of use", card.terms or USUAL_TERMS]


def _outliner_section(outliner: OutlinerInfo) -> list[str]:
    training = outliner.training
    limits = [f"- {_text(limit)}" for limit in (*outliner.card.known_failures, *sentences(outliner.caveats))]
    return [
        f"## Outliner {outliner.id}",
        "",
        f"An {training.settings.network_name} of {training.parameters:,} parameters outlines the lungs and their "
        f"opacities, at {training.settings.image_size} px. {_text(outliner.card.data or UNDESCRIBED_DATA)}",
        "",
        *_result_tables(training.results, SHOWN_OF_OUTLINES, sentences(outliner.caveats)),
        *([*limits, ""] if limits else []),
    ]


def _result_tables(results: dict[str, SplitResults], shown: tuple[str, ...], said_below: list[str]) -> Iterator[str]:
    names = METRIC_NAMES | OUTLINE_METRIC_NAMES
    for split, own in reversed(results.items()):
        yield f"| Split: {split} | n | Patients | {' | '.join(names[metric] for metric in shown)} |"
        yield "|---" * (len(shown) + 3) + "|"
        for name, row in own.rows.items():
            figures = " | ".join(format_estimate(row[metric]) for metric in shown)
            yield f"| {_text(name)} | {row['n']} | {row['patients']} | {figures} |"
        yield ""
        if caveats := [caveat for caveat in own.caveats if caveat not in said_below]:
            yield from (f"- {_text(caveat)}" for caveat in caveats)
            yield ""


def _text(text: str) -> str:
    """Keep a user's words from being read as Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|#&!~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
