"""What ``evaluate`` writes: JSON, every prediction as CSV, and a page."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from covid_bundle import formats
from covid_bundle.errors import ModelError, SettingError
from covid_bundle.evaluation import plots
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.joint import joint_report
from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
from covid_bundle.evaluation.scoring import by_case
from covid_bundle.formats import EVALUATION_JSON, EVALUATION_PAGE, FIGURES, PREDICTIONS_TABLE, TABLES
from covid_bundle.output import remove, write_csv, write_json, write_text
from covid_bundle.reports.outline_evaluation import outline_section, write_outline_table
from covid_bundle.reports.pages import image_uri, write_page
from covid_bundle.reports.plot_pictures import plot_svg
from covid_bundle.reports.tables import Table, evaluation_tables
from covid_bundle.reports.wording import level_titles

MISTAKES_SHOWN = 12
MISTAKE_COLUMNS = ("Study", "Line of predictions.csv", "Label", "Called", "At a probability of")


def write_evaluation(assessment: Assessment | None, folder: Path, outlines: OutlineAssessment | None = None) -> Path:
    """Of labels, of outlines or of both. Returns the page."""
    report, page = joint_report(assessment, outlines), folder / EVALUATION_PAGE
    mistakes = _mistakes(assessment) if assessment else []
    tables, figures = (_tables(assessment, mistakes), _figures(assessment)) if assessment else ({}, {})
    parts: dict[Path, Table | str | None] = {folder / FIGURES / f"{name}.svg": svg for name, svg in figures.items()}
    parts |= {folder / TABLES / f"{name}.csv": table if table.rows else None for name, table in tables.items()}
    if not (assessment and assessment.folds):  # a cross-validation has a folder of its own
        _refuse_others_files(folder, report["model"], parts)
    write_json(folder / EVALUATION_JSON, report)
    if outlines:
        write_outline_table(outlines, folder)
    if assessment is None:
        write_page(page, "outline_evaluation.html", outlines=outlines and outline_section(outlines))
        return page
    rows = list(_prediction_rows(assessment, folder))
    write_csv(folder / PREDICTIONS_TABLE, list(dict.fromkeys(column for row in rows for column in row)), rows)
    for file, part in parts.items():
        _write_part(file, part)
    write_page(
        page,
        "evaluation.html",
        report=report,
        info=assessment.info,
        levels=level_titles(report),
        tables=tables,
        figures=figures,
        folds=len(assessment.folds),
        worst_pictures=list(_key_pictures(assessment, mistakes[:MISTAKES_SHOWN])),
        outlines=outlines and outline_section(outlines),
    )
    return page


def _refuse_others_files(folder: Path, model_id: str, parts: Iterable[Path]) -> None:
    with suppress(FileNotFoundError, ModelError):
        if formats.EVALUATION.read(folder / EVALUATION_JSON).get("model") == model_id:
            return
    for file in (folder / EVALUATION_JSON, folder / EVALUATION_PAGE, folder / PREDICTIONS_TABLE, *parts):
        if file.exists():
            raise SettingError(f"{file} is not this model's, and we do not overwrite it; choose another output.")


def _write_part(file: Path, part: Table | str | None) -> None:
    if isinstance(part, Table):
        part.write(file)
    elif part:
        write_text(file, part)
    else:  # it does not apply this time, and an earlier evaluation's would contradict the rest
        remove(file)


def _tables(assessment: Assessment, mistakes: list[int]) -> dict[str, Table]:
    rows = [_mistake(assessment, index) for index in mistakes]
    return evaluation_tables(assessment.report) | {"mistakes": Table(MISTAKE_COLUMNS, rows)}


def _prediction_rows(assessment: Assessment, folder: Path) -> Iterator[dict[str, object]]:
    names, predictions, subset = assessment.classes.names, assessment.by_image, assessment.subset
    for index, row in enumerate(assessment.rows):
        labels = {"label": names[predictions.truth[index]], "predicted": names[predictions.predicted[index]]}
        scores = {
            f"p_{name}": value for name, value in zip(names, predictions.probabilities[index].tolist(), strict=True)
        }
        seen = {"seen_in_training": subset.seen_as(row.first)}
        if assessment.info.calibrated_on:
            seen["used_for_calibration"] = subset.calibrated_on.get(row.first.file, "")
        yield {**row.first.case.to_row(folder), **labels, **scores, **seen}
    for each in assessment.without_score:
        yield {**each.case.to_row(folder), "not_scored": each.reason}


def _figures(assessment: Assessment) -> dict[str, str | None]:
    """By the names of their files; None for one that does not apply."""
    report, classes, clinical = assessment.report, assessment.classes, assessment.report["clinical"]
    figures = {
        "flow": plot_svg(plots.flow_diagram, report["flow"], inches=(7, plots.flow_inches(report["flow"]))),
        "decision_curve": clinical and plot_svg(plots.decision_curve, clinical["decision_curve"]),
    }
    curves = {"roc": plots.roc, "precision_recall": plots.precision_recall, "calibration": plots.calibration}
    for level, suffix, own in (
        ("by_image", "", assessment.by_image),
        ("by_patient", "_by_patient", assessment.by_patient),
    ):
        figures[f"confusion{suffix}"] = own and plot_svg(
            plots.confusion_matrix, report[level]["confusion"], classes.names
        )
        figures |= {f"{name}{suffix}": own and plot_svg(draw, own, classes) for name, draw in curves.items()}
    for number, model in enumerate(assessment.folds.values() or [assessment.info], 1):
        for metric in ("accuracy", "loss"):
            history = model.training.epochs, metric, model.training.best["epoch"]
            figures[f"training_{number}_{metric}"] = plot_svg(plots.by_epoch, *history, inches=(4.6, 2.8))
    return figures


def _mistakes(assessment: Assessment) -> list[int]:
    """Indices of the rows, the worst first."""
    predictions = assessment.by_image
    wrong = np.flatnonzero(predictions.predicted != predictions.truth)
    return list(wrong[np.argsort(predictions.probabilities[wrong, predictions.truth[wrong]])].tolist())


def _mistake(assessment: Assessment, index: int) -> list[Any]:
    predictions, names = assessment.by_image, assessment.classes.names
    truth, predicted = predictions.truth[index], predictions.predicted[index]
    probability = float(predictions.probabilities[index, predicted])
    return [assessment.rows[index].first.title, index + 2, names[truth], names[predicted], probability]


def _key_pictures(assessment: Assessment, indices: list[int]) -> Iterator[str]:
    cases = assessment.subset.cases
    slice_scores = dict(zip((each.file for each in cases), by_case(cases, assessment.slice_scores), strict=True))
    for case in (assessment.rows[index].first for index in indices):
        key_slice = assessment.info.pooling.key_slices(slice_scores[case.file])[0] if case.kind == "ct" else 0
        image = np.array(case.images()[key_slice])
        yield image_uri(Image.fromarray(image if image.ndim == 2 else image[len(image) // 2]))
