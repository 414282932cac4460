"""What ``compare`` writes: JSON, the table as CSV, and a page."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from covid_bundle.evaluation import plots
from covid_bundle.formats import COMPARISON_JSON, COMPARISON_PAGE, COMPARISON_TABLE
from covid_bundle.output import write_csv, write_json
from covid_bundle.reports.pages import write_page
from covid_bundle.reports.plot_pictures import plot_svg
from covid_bundle.reports.wording import METRIC_NAMES

RADAR_METRICS = ("accuracy", "precision", "recall", "specificity", "f1", "auc")
FACTS = ("name", "network", "image_size", "epochs", "parameters", "parameter_change_rate", "ms_per_slice", "n")


def write_comparison(comparison: dict[str, Any], folder: Path) -> Path:
    """Returns the page."""
    models = comparison["models"]
    write_json(folder / COMPARISON_JSON, comparison)
    rows = [_row(model) for model in models]
    write_csv(folder / COMPARISON_TABLE, list(rows[0]), rows)
    spokes = {row["name"]: [math.nan if row[name] is None else row[name] for name in RADAR_METRICS] for row in rows}
    write_page(
        folder / COMPARISON_PAGE,
        "comparison.html",
        comparison=comparison,
        rows=[(model["name"], model) for model in models],
        caveats=caveats(models),
        radar=plot_svg(plots.radar, [METRIC_NAMES[name] for name in RADAR_METRICS], spokes, inches=(7, 4), polar=True),
        confusions=[
            plot_svg(plots.confusion_matrix, model["confusion"], comparison["classes"], model["name"])
            for model in models
        ],
    )
    return folder / COMPARISON_PAGE


def caveats(models: list[dict[str, Any]]) -> list[str]:
    """Each once, after the names of its models unless it holds for all."""
    names = defaultdict(list)
    for model in models:
        for caveat in model["caveats"]:
            names[caveat].append(model["name"])
    return [caveat if len(own) == len(models) else f"{', '.join(own)}: {caveat}" for caveat, own in names.items()]


def _row(model: dict[str, Any]) -> dict[str, Any]:
    row = {fact: model[fact] for fact in FACTS}
    for metric, estimate in model["overall"].items():
        row |= {metric: estimate["value"], f"{metric}_low": estimate["low"], f"{metric}_high": estimate["high"]}
    return row | {"caveats": " ".join(model["caveats"])}
