"""A cohort with masks that is ready to train on: prepared, split, and checked for leaks."""

import logging
from collections.abc import Sequence
from pathlib import Path

from covid_bundle.cohort.cache import Exclusion
from covid_bundle.cohort.cohort import (
    SplitCases,
    complete_split,
    refuse_shared_patients,
    report_exclusions,
    without_copies_of_held_out,
)
from covid_bundle.cohort.masks import mask_kind, with_masks
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN, Case, read_cases
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.settings import Settings
from covid_bundle.training.outlining.cache import MaskedCase, prepare_masked

logger = logging.getLogger(__name__)


def load_masked_cohort(settings: Settings) -> SplitCases:
    """The rows of ``dataset_dir`` that have a mask, with whatever part of the split they lack. Labels play no part."""
    if settings.dataset_dir is None:
        raise SettingError(f"Outlining needs --dataset_dir: a table with the column {LUNG_COLUMN} or {LESION_COLUMN}.")
    data = settings.dataset_dir
    cases = read_cases(data, labelled=False)
    if not settings.allow_shared_patients:
        refuse_shared_patients(data, with_masks(cases))
    usable, excluded = prepare_rows(data, cases, settings.cache_dir)
    prepared = complete_split(usable, settings.seed, stratum=mask_kind)
    if not settings.allow_shared_patients:
        prepared, copies = without_copies_of_held_out(prepared)
        excluded += copies
    report_exclusions(excluded)
    cohort = SplitCases(tuple(prepared), tuple(excluded))
    if not cohort.part("train") or not cohort.part("val"):
        raise CohortError(f"{data} needs masks of at least two patients: one to train on, and one to validate.")
    known = {column for each in cohort.part("train") for column in each.case.masks}
    if not settings.starts_trained and (missing := {LUNG_COLUMN, LESION_COLUMN} - known):
        raise CohortError(
            f"No training row of {data} has a {missing.pop()}, so a new network could not learn it; "
            "start from a model that has, with --initial-model shipped."
        )
    return cohort


def prepare_rows(data: Path, cases: Sequence[Case], cache_dir: Path | None) -> tuple[list[MaskedCase], list[Exclusion]]:
    """Those that have a mask. Raises CohortError if none can be used."""
    masked = with_masks(cases)
    if not masked:
        raise CohortError(f"{data} has no row with a {LUNG_COLUMN} or a {LESION_COLUMN}, which outlining needs.")
    if len(masked) < len(cases):
        logger.info("%d of the %d rows have no mask, and are not used.", len(cases) - len(masked), len(cases))
    prepared, excluded = prepare_masked(masked, cache_dir)
    if not prepared:
        raise CohortError(f"No row of {data} can be used: {excluded[0].reason}")
    return prepared, excluded
