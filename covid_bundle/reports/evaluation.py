"""What ``evaluate`` writes: JSON, every prediction as CSV, and a page."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from covid_bundle import formats
from covid_bundle.cohort.cache import Exclusion
from covid_bundle.errors import ModelError, NoLungError, SettingError
from covid_bundle.evaluation import plots
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.joint import joint_report
from covid_bundle.evaluation.metrics import Predictions
from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
from covid_bundle.evaluation.scoring import by_case
from covid_bundle.evaluation.summary import Summary
from covid_bundle.formats import EVALUATION_JSON, EVALUATION_PAGE, PREDICTIONS_TABLE
from covid_bundle.output import write_csv, write_json
from covid_bundle.reports.outline_evaluation import outline_section, write_outline_table
from covid_bundle.reports.pages import image_uri, write_page
from covid_bundle.reports.plot_pictures import plot_uri

MISTAKES_SHOWN = 12


def write_evaluation(assessment: Assessment | None, folder: Path, outlines: OutlineAssessment | None = None) -> Path:
    """Of labels, of outlines or of both. Returns the page."""
    report = joint_report(assessment, outlines)
    if not (assessment and assessment.folds):  # a cross-validation has a folder of its own
        _refuse_others_files(folder, report["model"])
    write_json(folder / EVALUATION_JSON, report)
    if outlines:
        write_outline_table(outlines, folder)
    if assessment is None:
        write_page(folder / EVALUATION_PAGE, "outline_evaluation.html", outlines=outlines and outline_section(outlines))
        return folder / EVALUATION_PAGE
    rows = list(_prediction_rows(assessment, folder))
    write_csv(folder / PREDICTIONS_TABLE, list(dict.fromkeys(column for row in rows for column in row)), rows)
    levels = {"by_image": assessment.by_image, "by_patient": assessment.by_patient}
    write_page(
        folder / EVALUATION_PAGE,
        "evaluation.html",
        report=report,
        info=assessment.info,
        plots={level: _plots(assessment, own, report[level]) for level, own in levels.items() if own},
        folds=len(assessment.folds),
        history=[
            plot_uri(plots.by_epoch, training.epochs, metric, training.best["epoch"], inches=(4.6, 2.8))
            for training in (model.training for model in assessment.folds.values() or [assessment.info])
            for metric in ("accuracy", "loss")
        ],
        mistakes=list(_worst_mistakes(assessment)),
        outlines=outlines and outline_section(outlines),
    )
    return folder / EVALUATION_PAGE


def _refuse_others_files(folder: Path, model_id: str) -> None:
    with suppress(FileNotFoundError, ModelError):
        if formats.EVALUATION.read(folder / EVALUATION_JSON).get("model") == model_id:
            return
    for name in (EVALUATION_JSON, EVALUATION_PAGE, PREDICTIONS_TABLE):
        if (folder / name).exists():
            raise SettingError(
                f"{folder / name} is not this model's, and we do not overwrite it; choose another output."
            )


def _prediction_rows(assessment: Assessment, folder: Path) -> Iterator[dict[str, object]]:
    names, predictions, subset = assessment.classes.names, assessment.by_image, assessment.subset
    for index, row in enumerate(assessment.rows):
        labels = {"label": names[predictions.truth[index]], "predicted": names[predictions.predicted[index]]}
        scores = {
            f"p_{name}": value for name, value in zip(names, predictions.probabilities[index].tolist(), strict=True)
        }
        seen = {"seen_in_training": subset.seen_as(row.first)}
        yield {**row.first.case.to_row(folder), **labels, **scores, **seen}
    scored = {row.first.file for row in assessment.rows}
    without_lung = [each.case for each in subset.cases if each.file not in scored]
    for each in [*subset.excluded, *(Exclusion(case, str(NoLungError.of(str(case.image)))) for case in without_lung)]:
        yield {**each.case.to_row(folder), "not_scored": each.reason}


def _plots(assessment: Assessment, predictions: Predictions, summary: Summary) -> dict[str, str]:
    classes = assessment.classes
    return {
        "Confusion matrix": plot_uri(plots.confusion_matrix, summary["confusion"], classes.names),
        "ROC curve": plot_uri(plots.roc, predictions, classes),
        "Precision-recall curve": plot_uri(plots.precision_recall, predictions, classes),
        "Calibration curve": plot_uri(plots.calibration, predictions, classes),
    }


def _worst_mistakes(assessment: Assessment) -> Iterator[dict[str, Any]]:
    """Each is named by its line of predictions.csv, since a path may hold a patient's name."""
    predictions, info, cases = assessment.by_image, assessment.info, assessment.subset.cases
    slice_scores = dict(zip((each.file for each in cases), by_case(cases, assessment.slice_scores), strict=True))
    wrong = np.flatnonzero(predictions.predicted != predictions.truth)
    for index in wrong[np.argsort(predictions.probabilities[wrong, predictions.truth[wrong]])][:MISTAKES_SHOWN]:
        case = assessment.rows[index].first
        key_slice = info.pooling.key_slices(slice_scores[case.file])[0] if case.kind == "ct" else 0
        image = np.array(case.images()[key_slice])
        yield {
            "picture": image_uri(Image.fromarray(image if image.ndim == 2 else image[len(image) // 2])),
            "line": index + 2,
            "truth": assessment.classes.names[predictions.truth[index]],
            "predicted": assessment.classes.names[predictions.predicted[index]],
            "probability": predictions.probabilities[index, predictions.predicted[index]],
        }
