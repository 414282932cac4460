"""Several models on the same cases, with a paired interval for each difference."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from covid_bundle import formats
from covid_bundle.caveats import sentences
from covid_bundle.classes import Classes
from covid_bundle.cohort.table import read_cases
from covid_bundle.errors import SettingError
from covid_bundle.evaluation.assessment import Assessment, score_slices
from covid_bundle.evaluation.intervals import estimate, resample
from covid_bundle.evaluation.metrics import Predictions, Values, measure
from covid_bundle.evaluation.subset import Subset, load_subset, usual_split
from covid_bundle.evaluation.summary import HEADLINE, headline_column, summarize
from covid_bundle.formats import SPLIT_OF_RUN
from covid_bundle.inference import Model, Predictor

TIMED_BATCHES, BATCH_SIZE = 5, 8


def compare_models(models: Sequence[Path], data: Path | None = None, split: str | None = None) -> dict[str, Any]:
    """What comparison.json holds. Without ``data``, the cases are those of the first run's own split."""
    names = [path.resolve().name for path in models]
    names = names if len(set(names)) == len(names) else [f"{number}: {name}" for number, name in enumerate(names, 1)]
    predictors = [Predictor(path) for path in models]
    subsets = _subsets(dict(zip(names, (each.model for each in predictors), strict=True)), data, split)
    assessments = [
        Assessment(each.model.info, subset, score_slices(each, subset))
        for each, subset in zip(predictors, subsets, strict=True)
    ]
    predictions = _on_common_cases(assessments)
    classes = subsets[0].classes
    baseline_parameters = predictors[0].model.info.training.parameters
    comparison = {
        "split": subsets[0].split,
        "unit": subsets[0].unit,
        "n": len(predictions[0]),
        "classes": list(classes.names),
        "models": [
            {
                "name": name,
                "id": each.model.info.id,
                "network": each.model.info.network,
                "image_size": each.model.info.preprocessing.image_size,
                "epochs": len(each.model.info.training.epochs),
                "parameters": each.model.info.training.parameters,
                "parameter_change_rate": each.model.info.training.parameters / baseline_parameters - 1,
                "ms_per_slice": _ms_per_slice(each),
                "caveats": sentences(assessment.caveats),
                **summarize(own, classes),
            }
            for name, each, assessment, own in zip(names, predictors, assessments, predictions, strict=True)
        ],
        "differences": paired_differences(dict(zip(names, predictions, strict=True)), classes),
    }
    return formats.COMPARISON.stamp(comparison)


def _subsets(models: dict[str, Model], data: Path | None, split: str | None) -> list[Subset]:
    """Models with other classes than each other's are compared on whether a case is positive."""
    (first_name, first), *_ = models.items()
    for name, model in models.items():
        if model.info.preprocessing.modality != first.info.preprocessing.modality:
            raise SettingError(f"{name} is for another modality than {first_name}.")
        if not model.info.classes.asks_the_same_as(first.info.classes):
            raise SettingError(f"{name} has another positive class than {first_name}.")
    if not (data := data or next((model.run / SPLIT_OF_RUN for model in models.values() if model.run), None)):
        raise SettingError("No model is a run with a split of its own; name the data with --data.")
    split = split or usual_split(list(models.values()), read_cases(data))
    every = {model.info.classes for model in models.values()}
    negatives = {name for classes in every for name in classes.names if name != classes.positive}
    subsets = [load_subset(model, data, split, other_classes=negatives) for model in models.values()]
    if len(every) == 1:
        return subsets
    return [replace(subset, classes=subset.classes.positive_or_not()) for subset in subsets]


def paired_differences(predictions: dict[str, Predictions], classes: Classes) -> list[dict[str, Any]]:
    """For each two models, the later one's metrics minus the earlier one's, on the same resamples of patients."""

    def headline(measured: dict[str, Values]) -> Values:
        columns = (headline_column(metric, classes) for metric in HEADLINE)
        return np.array([measured[name] if index is None else measured[name][:, index] for name, index in columns])

    values = {name: headline(measure(own))[:, 0] for name, own in predictions.items()}
    resampled = {name: headline(resample(own)) for name, own in predictions.items()}
    return [
        {
            "model": b,
            "against": a,
            **dict(zip(HEADLINE, map(estimate, values[b] - values[a], resampled[b] - resampled[a]), strict=True)),
        }
        for a, b in combinations(predictions, 2)
    ]


def _on_common_cases(assessments: Sequence[Assessment]) -> list[Predictions]:
    identities = [[row.first.case.identity for row in each.rows] for each in assessments]
    common = set.intersection(*map(set, identities))
    if not common:
        raise SettingError("The models have no scored case in common; name a table with a split as --data.")
    cut = [
        each.by_image[np.array([case in common for case in own])]
        for each, own in zip(assessments, identities, strict=True)
    ]
    return [replace(each, patients=cut[0].patients) for each in cut]


def _ms_per_slice(predictor: Predictor) -> float:
    """The network alone, batched, on this machine's CPU."""
    shape = predictor.model.info.preprocessing.input_shape
    batch = np.random.default_rng(0).integers(0, 256, (BATCH_SIZE, *shape), np.uint8)
    seconds = []
    for _ in range(TIMED_BATCHES):
        start = time.perf_counter()
        predictor.network(batch)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)) * 1000 / BATCH_SIZE
