"""Dividing a cohort so that each part can be left out in turn."""

from collections.abc import Sequence
from dataclasses import replace

from sklearn.model_selection import StratifiedGroupKFold

from covid_bundle.classes import unify_spellings
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.groups import inseparable_groups
from covid_bundle.cohort.sheet import column_key
from covid_bundle.cohort.table import FOLD_COLUMN, Case
from covid_bundle.errors import CohortError

MAX_FOLDS = 50


def make_folds(cases: Sequence[PreparedCase], count: int, leave_out: str | None, seed: int) -> dict[str, list[Case]]:
    """For each fold, the cohort with that fold as its test split. Every case is tested in exactly one.

    The folds are ``count`` groups of patients with like labels, or the values of the column ``leave_out``. A patient
    who is at the site that is left out, and at another too, is not trained on in that fold.
    """
    groups = inseparable_groups(cases)
    names = _column(cases, leave_out) if leave_out else _deal(cases, groups, count, seed)
    if not 2 <= len(set(names)) <= MAX_FOLDS:
        raise CohortError(f"Cross-validation needs 2 to {MAX_FOLDS} folds, and this would have {len(set(names))}.")
    folds = {}
    for fold in sorted(set(names)):
        tested = {group for group, name in zip(groups, names, strict=True) if name == fold}
        folds[fold] = [
            replace(
                each.case, split="test" if name == fold else "train", columns={**each.case.columns, FOLD_COLUMN: name}
            )
            for each, group, name in zip(cases, groups, names, strict=True)
            if name == fold or group not in tested
        ]
    return folds


def _deal(cases: Sequence[PreparedCase], groups: Sequence[int], count: int, seed: int) -> list[str]:
    names, labels = [""] * len(cases), [each.case.label for each in cases]
    if count > min(len(set(groups)), max(map(labels.count, set(labels)))):
        raise CohortError(f"The cohort has too few patients for {count} folds.")
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    for number, (_, tested) in enumerate(splitter.split(labels, labels, groups), 1):
        for index in tested:
            names[index] = str(number)
    return names


def _column(cases: Sequence[PreparedCase], name: str) -> list[str]:
    titles = {column_key(title): title for title in cases[0].case.columns}
    if column_key(name) not in titles:
        raise CohortError(f"The data has no column {name!r} to leave out by.")
    values = [each.case.columns[titles[column_key(name)]] for each in cases]
    if "" in values:
        raise CohortError(f"{cases[values.index('')].case.image} has no {name}, so it belongs to no fold.")
    return unify_spellings(values)
