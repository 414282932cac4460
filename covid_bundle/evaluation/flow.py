"""How an export's studies became the cases of an evaluation, with every exclusion on the way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from covid_bundle.cohort.cache import Exclusion
from covid_bundle.evaluation.subset import Subset

SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}
NO_SCORE = {"no_lung": "too little lung", "unsupported": "of a kind that the model does not read", "error": "broken"}


def flow(subset: Subset, without_score: Sequence[Exclusion], scored: int) -> Iterator[dict[str, Any]]:
    """Each stage with its ``n``, and how many were ``left_out`` after it, by cause."""
    chosen = scored + len(without_score)
    in_table = chosen + len(subset.others)
    if subset.omitted is not None:
        yield _stage("In the export", in_table + subset.omitted.total(), subset.omitted)
    if subset.others:
        splits = Counter(
            f"in the {SPLIT_WORDS[case.split]} set" if case.split else "in no set" for case in subset.others
        )
        yield _stage("In the cohort", in_table, splits)
    name = f"In the {SPLIT_WORDS[subset.split]} set" if subset.split in SPLIT_WORDS else "In the cohort"
    yield _stage(name, chosen, Counter(f"no score: {NO_SCORE[each.error.status]}" for each in without_score))
    yield _stage("Scored", scored, Counter())


def _stage(name: str, count: int, left_out: Counter[str]) -> dict[str, Any]:
    return {"stage": name, "n": count, "left_out": dict(left_out.most_common())}
