"""A model's predictions for a subset, by image, by patient and by any column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched, compress
from typing import Any

import numpy as np

from covid_bundle import caveats, formats
from covid_bundle.caveats import Caveat
from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import Exclusion, PreparedCase
from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.table import AGE, FOLD_COLUMN, SEX, SOURCE_COLUMNS, Case
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.evaluation.characteristics import characteristics
from covid_bundle.evaluation.clinical import beside_model, clinical_figures
from covid_bundle.evaluation.columns import OPACITY, column_value, find_columns, group_of, in_order, number_in
from covid_bundle.evaluation.flow import SPLIT_WORDS, flow
from covid_bundle.evaluation.metrics import Predictions
from covid_bundle.evaluation.scoring import CaseScore, score_patients, score_rows
from covid_bundle.evaluation.subset import Subset
from covid_bundle.evaluation.summary import Summary, summarize
from covid_bundle.imaging.picture_check import refusal
from covid_bundle.inference import ModelInfo, Predictor
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.progress import track

MAX_GROUPS = 200
CASES_AT_ONCE = 8


def score_slices(predictor: Predictor, subset: Subset) -> Probabilities:
    """The probabilities of every slice of every case, in order."""
    batches = batched((each.images() for each in track(subset.cases, "Scoring", "cases")), CASES_AT_ONCE)
    return np.concatenate([predictor.network(np.concatenate(batch)) for batch in batches])


@dataclass(frozen=True)
class Assessment:
    """Each row gets the label that ``predict`` would give it; a part of a chest keeps even a normal one.

    Attributes:
        by: columns to group by, beside the source's, sex and age.
        against: columns of numbers to set beside the model.
        prevalence: that for which predictive values are given; None is the cases' own.
        folds: in a cross-validation, the model that scored each value of the column ``fold``.
    """

    info: ModelInfo
    subset: Subset
    slice_scores: Probabilities
    by: Sequence[str] = ()
    folds: Mapping[str, ModelInfo] = field(default_factory=dict)
    against: Sequence[str] = ()
    prevalence: float | None = None

    def __post_init__(self) -> None:
        if self.prevalence is not None and not (isinstance(self.prevalence, float) and 0 < self.prevalence < 1):
            raise SettingError(f"The prevalence must be a share between 0 and 1, not {self.prevalence!r}.")

    @property
    def classes(self) -> Classes:
        return self.subset.classes

    @cached_property
    def rows(self) -> list[CaseScore]:
        rows = score_rows(self.subset.cases, self.slice_scores, self.info.pooling, self.info)
        if not rows:
            raise CohortError("The model finds no lung in any of the cases.")
        return rows

    @cached_property
    def by_image(self) -> Predictions:
        return self._predictions(self.rows, [self._model_of(row).decision(row.first.kind) for row in self.rows])

    @cached_property
    def by_patient(self) -> Predictions | None:
        patients = score_patients(self.rows, self.info.pooling)
        decisions = [self._model_of(patient).decision("ct") for patient in patients]
        return self._predictions(patients, decisions) if patients else None

    @cached_property
    def positive_or_not(self) -> Predictions:
        return self.by_image.one_against_rest(self.classes.index(self.classes.positive))

    @cached_property
    def without_score(self) -> list[Exclusion]:
        scored, modality = {row.first.file for row in self.rows}, self.info.preprocessing.modality
        refused = (each for each in self.subset.cases if each.file not in scored)
        return [
            *self.subset.excluded,
            *(Exclusion(each.case, refusal(each.case.image, each.shown, modality)) for each in refused),
        ]

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        """Those of the models, of the cases, and of the scoring."""
        of_models = [model.caveats for model in self.folds.values()] or [self.info.caveats]
        of_scoring = [caveats.not_scored(len(self.without_score))] if self.without_score else []
        present = set(self.by_image.truth.tolist())
        if missing := [name for index, name in enumerate(self.classes.names) if index not in present]:
            of_scoring.append(caveats.missing_classes(missing))
        return caveats.distinct(*of_models, self.subset.caveats, of_scoring)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What evaluation.json holds."""
        classes, present = self.classes, self.subset.cases[0].case.columns
        by, against = find_columns(self.by, present), find_columns(self.against, [OPACITY, *present])
        columns, has_both = dict.fromkeys([*SOURCE_COLUMNS, SEX, AGE, *by]), np.ptp(self.positive_or_not.truth) > 0
        by_image = summarize(self.by_image, classes)
        report = {
            "model": " ".join(each.id for each in self.folds.values()) or self.info.id,
            "split": self.subset.split,
            "unit": self.subset.unit,
            "n": by_image["n"],
            "accuracy": by_image["overall"]["accuracy"]["value"],
            "auc": by_image["overall"]["auc"]["value"],
            "classes": list(classes.names),
            "positive_class": classes.positive,
            "not_scored": len(self.without_score),
            "seen_in_training": sum(bool(self.subset.seen_as(each)) for each in self.subset.cases),
            "used_for_calibration": sum(each.file in self.subset.calibrated_on for each in self.subset.cases),
            "caveats": caveats.sentences(self.caveats),
            "by_image": by_image,
            "by_patient": self.by_patient and summarize(self.by_patient, classes),
            "by_column": {column: groups for column in columns if (groups := self._groups(column, column in by))},
            "clinical": clinical_figures(self.positive_or_not, self.prevalence) if has_both else None,
            "against": {column: self._beside_model(column) for column in against},
            "flow": list(flow(self.subset, self.without_score, len(self.rows))),
            "characteristics": characteristics(self._sets(), [*by, *against]),
        }
        return formats.EVALUATION.stamp(report)

    def _model_of(self, scored: CaseScore) -> ModelInfo:
        return self.folds.get(column_value(scored.first, FOLD_COLUMN), self.info)

    def _predictions(self, scored: Sequence[CaseScore], decisions: Sequence[Decision]) -> Predictions:
        positive = self.info.classes.index(self.info.classes.positive)
        calibrated = [decision.calibrate(each.probabilities) for each, decision in zip(scored, decisions, strict=True)]
        predicted = [decision.choose(each, positive) for each, decision in zip(calibrated, decisions, strict=True)]
        patients = np.unique([_owner(each.first) for each in scored], return_inverse=True)[1]
        predictions = Predictions(
            np.array([row.truth for row in scored]), np.array(predicted), np.array(calibrated), patients
        )
        return predictions if self.classes == self.info.classes else predictions.one_against_rest(positive)

    def _groups(self, column: str, is_asked_for: bool) -> dict[str, Summary]:
        values = np.array([group_of(column, column_value(row.first, column)) for row in self.rows])
        distinct = in_order(values.tolist())
        if not is_asked_for and not 1 < len(distinct) <= MAX_GROUPS:
            return {}
        if len(distinct) > MAX_GROUPS:
            raise SettingError(f"The column {column} has {len(distinct)} values; we group by at most {MAX_GROUPS}.")
        return {value: summarize(self.by_image[values == value], self.classes) for value in distinct}

    def _beside_model(self, column: str) -> dict[str, Any]:
        values = np.array([number_in(column, column_value(row.first, column)) for row in self.rows])
        if np.isnan(values).all():
            raise CohortError(f"The column {column} has no number for any case that was scored.")
        return beside_model(self.positive_or_not, values)

    def _sets(self) -> dict[str, list[Case]]:
        """The cases that were scored, those of each class among them, and the table's other splits."""
        sets = {"Scored": [row.first.case for row in self.rows]}
        for index, name in enumerate(self.classes.names):
            sets[f"Scored: {name}"] = list(compress(sets["Scored"], self.by_image.truth == index))
        for split, word in SPLIT_WORDS.items():
            sets[f"The {word} set"] = [case for case in self.subset.others if case.split == split]
        return {name: cases for name, cases in sets.items() if cases}


def _owner(each: PreparedCase) -> str:
    """What the bootstrap draws as one: a patient or, without one, an image and its copies."""
    return f"patient {patient_key(each.case.patient)}" if each.case.patient else each.fingerprint
