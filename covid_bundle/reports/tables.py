"""An evaluation's tables, each laid out once for the page and for its CSV file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covid_bundle.output import write_csv
from covid_bundle.reports.wording import CLINICAL_NAMES, METRIC_NAMES, level_titles

Report = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """A cell is a text, a number, or an Estimate. The first ``heads`` columns name a row."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    heads: int = 1

    def write(self, path: Path) -> None:
        """An estimate takes three columns."""
        rows = [dict(_flattened(zip(self.columns, row, strict=True))) for row in self.rows]
        write_csv(path, list(rows[0]), rows)


def evaluation_tables(report: Report) -> dict[str, Table]:
    """By the names of their files. A table that does not apply has no rows."""
    levels, clinical = level_titles(report), report["clinical"] or {}
    sets = list(report["characteristics"][0]["cells"])
    by_class = report["by_image"]["macro"]
    return {
        "flow": Table(["Stage", "Left out because", "n"], list(_flow_rows(report)), heads=2),
        "characteristics": Table(
            ["Characteristic", "Category", *sets],
            [[row["characteristic"], row["category"], *row["cells"].values()] for row in report["characteristics"]],
            heads=2,
        ),
        "performance": _summaries(["Level"], [([title], report[level]) for level, title in levels.items()]),
        "classes": Table(
            ["Level", "Class against the rest", *(METRIC_NAMES[metric] for metric in by_class)],
            [
                [title, name, *figures.values()]
                for level, title in levels.items()
                for name, figures in (*report[level]["by_class"].items(), ("Mean", report[level]["macro"]))
            ],
            heads=2,
        ),
        "subgroups": _summaries(
            ["Column", "Group"],
            [([column, name], own) for column, groups in report["by_column"].items() for name, own in groups.items()],
        ),
        "clinical": Table(
            ["Prevalence", *CLINICAL_NAMES.values()],
            [[clinical["prevalence"], *(clinical["overall"][name] for name in CLINICAL_NAMES)]] if clinical else [],
        ),
        "thresholds": _listed(
            ["Threshold", "Sensitivity", "Specificity", "PPV", "NPV"], clinical.get("thresholds", ())
        ),
        "decision_curve": _listed(["Threshold", "Model", "Everyone"], clinical.get("decision_curve", ())),
        "against": Table(
            ["Column", "n", "Its AUC", "The model's AUC", "Model minus column"],
            [[column, *own.values()] for column, own in report["against"].items()],
        ),
    }


def _summaries(heads: list[str], summaries: Iterable[tuple[list[str], Report]]) -> Table:
    rows = [[*names, own["n"], *(own["overall"][metric] for metric in METRIC_NAMES)] for names, own in summaries]
    return Table([*heads, "n", *METRIC_NAMES.values()], rows, len(heads))


def _listed(columns: list[str], rows: Iterable[Report]) -> Table:
    return Table(columns, [list(row.values()) for row in rows])


def _flow_rows(report: Report) -> Iterator[list[Any]]:
    for stage in report["flow"]:
        yield [stage["stage"], "", stage["n"]]
        yield from ([stage["stage"], cause, count] for cause, count in stage["left_out"].items())


def _flattened(cells: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for column, cell in cells:
        if isinstance(cell, Mapping):
            yield from ((column, cell["value"]), (f"{column}, low", cell["low"]), (f"{column}, high", cell["high"]))
        else:
            yield column, cell
