"""Scoring many studies into a folder, with whatever outputs are asked for beside each result."""

from covid_bundle.scoring.batch import BatchScorer
from covid_bundle.scoring.writers import WRITERS, Writer

__all__ = ["WRITERS", "BatchScorer", "Writer"]
