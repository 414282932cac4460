"""Cross-validation: a run for each fold, and one report on every case as scored by the model that never saw it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from covid_bundle import processes
from covid_bundle.caveats import distinct
from covid_bundle.cohort.cache import Exclusion, PreparedCase, prepare_cases
from covid_bundle.cohort.cohort import report_exclusions
from covid_bundle.cohort.folds import make_folds
from covid_bundle.cohort.joining import omitted_studies
from covid_bundle.cohort.table import FOLD_COLUMN, read_cases, table_of
from covid_bundle.errors import CohortError
from covid_bundle.evaluation.assessment import Assessment, score_slices
from covid_bundle.evaluation.outlines.assessment import OutlineAssessment, assess_outlines
from covid_bundle.evaluation.subset import load_subset
from covid_bundle.inference import Predictor, load_model
from covid_bundle.networks.registry import OUTLINING_NETWORKS
from covid_bundle.output import require_unused, write_csv
from covid_bundle.settings import Settings
from covid_bundle.training.outlining.cohort import prepare_rows
from covid_bundle.workflows.fine_tuning import outliner_onnx
from covid_bundle.workflows.launch import training_workflow


def cross_validate(
    data: Path,
    output: Path,
    *,
    folds: int = 5,
    leave_out: str | None = None,
    recipe: str | None = None,
    resume: bool = False,
    settings: dict[str, Any] | None = None,
) -> Assessment | OutlineAssessment:
    """Every row is used, whatever its split. Each fold takes its validation set from its own training patients."""
    if not resume:
        require_unused(output)
    parser = training_workflow(data, None, recipe=recipe, settings=settings).parser
    checked: Settings = parser.get_parsed_content("settings")
    outlining = checked.network_name in OUTLINING_NETWORKS
    cases: Sequence[PreparedCase]
    if outlining:
        cases, excluded = prepare_rows(data, read_cases(data, labelled=False), checked.cache_dir)
    else:
        cases, excluded = prepare_cases(
            read_cases(data), checked.preprocessing, checked.cache_dir, outliner_onnx(checked)
        )
    if not cases:
        raise CohortError(f"No image of {data} can be used: {excluded[0].reason}")
    report_exclusions(excluded)
    trained = {}
    for number, (name, own) in enumerate(make_folds(cases, folds, leave_out, checked.seed).items(), 1):
        table, run = output / f"fold_{number}.csv", output / f"fold_{number}"
        rows = [case.to_row(output) for case in own]
        processes.wait_for_all()
        if processes.is_first():
            write_csv(table, list(rows[0]), rows)
        processes.wait_for_all()
        training_workflow(table, run, recipe=recipe, resume=True, settings=settings).run()
        trained[name] = run, table
    if outlining:
        return _pooled_outlines([assess_outlines(load_model(run), table) for run, table in trained.values()], excluded)
    return _pooled({name: _assess(*fold, checked.cache_dir) for name, fold in trained.items()}, excluded, data)


def _assess(run: Path, table: Path, cache_dir: Path | None) -> Assessment:
    predictor = Predictor(run)
    subset = load_subset(predictor.model, table, "test", cache_dir)
    return Assessment(predictor.model.info, subset, score_slices(predictor, subset))


def _pooled_outlines(assessed: Sequence[OutlineAssessment | None], excluded: list[Exclusion]) -> OutlineAssessment:
    folds = [fold for fold in assessed if fold]
    return OutlineAssessment(
        model_id=" ".join(fold.model_id for fold in folds),
        outliner_id=" ".join(fold.outliner_id for fold in folds),
        split="cross-validation",
        cases=[case for fold in folds for case in fold.cases],
        excluded=[*excluded, *(left_out for fold in folds for left_out in fold.excluded)],
        known_caveats=distinct(*(fold.known_caveats for fold in folds)),
        by=[FOLD_COLUMN],
    )


def _pooled(folds: dict[str, Assessment], excluded: list[Exclusion], data: Path) -> Assessment:
    first, subsets = next(iter(folds.values())), [fold.subset for fold in folds.values()]
    subset = replace(
        first.subset,
        split="cross-validation",
        cases=[case for each in subsets for case in each.cases],
        excluded=[*excluded, *(left_out for each in subsets for left_out in each.excluded)],
        seen={file: how for each in subsets for file, how in each.seen.items()},
        others=(),
        omitted=omitted_studies(table_of(data)),
        split_caveats=distinct(*(each.split_caveats for each in subsets)),
    )
    scores = np.concatenate([fold.slice_scores for fold in folds.values()])
    return Assessment(first.info, subset, scores, [FOLD_COLUMN], {name: fold.info for name, fold in folds.items()})
