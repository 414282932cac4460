"""An export and a label sheet become a cohort table, and a list of all that was left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from covid_bundle.classes import POSITIVE_NAMES, label_key
from covid_bundle.cohort.dates import WINDOW_DAYS
from covid_bundle.cohort.exported import ExportedStudy
from covid_bundle.cohort.groups import connect
from covid_bundle.cohort.labels import LabelRow
from covid_bundle.cohort.matching import Matches, match
from covid_bundle.cohort.sheet import read_sheet
from covid_bundle.cohort.table import SOURCE_COLUMNS, Case
from covid_bundle.errors import CohortError
from covid_bundle.output import write_csv
from covid_bundle.splits import assign_splits


@dataclass(frozen=True)
class Omission:
    """A ``study`` or a sheet's ``row`` that is not in the cohort. Omissions are counted by ``cause``."""

    what: str
    which: str
    cause: str
    detail: str = ""


@dataclass(frozen=True)
class Joined:
    """``undated`` counts the studies that were kept although no window could be applied to them."""

    cases: list[Case]
    omissions: list[Omission]
    undated: int

    def counts(self) -> Counter[tuple[str, str]]:
        return Counter((omission.what, omission.cause) for omission in self.omissions)

    @property
    def duplicates(self) -> int:
        """How many cases repeat the images of an earlier one."""
        return sum(bool(case.columns.get("duplicate_of")) for case in self.cases)

    def write(self, table: Path) -> None:
        """Without cases, only the omissions are written."""
        write_csv(omissions_path(table), ["what", "which", "cause", "detail"], map(vars, self.omissions))
        if rows := [case.to_row(table.parent) for case in self.cases]:
            write_csv(table, list(rows[0]), rows)


def omissions_path(table: Path) -> Path:
    return table.with_name(f"{table.stem}_excluded.csv")


def omitted_studies(table: Path) -> Counter[str] | None:
    """By cause, those that were left out when the table was made; None for a table that we did not make."""
    if table.is_dir() or not omissions_path(table).is_file():
        return None
    try:
        sheet = read_sheet(omissions_path(table), {name: [name] for name in ("what", "cause")}, may_be_empty=True)
    except CohortError:  # a file of the user's own, by the same name
        return None
    what, cause = (sheet.find([name]) or 0 for name in ("what", "cause"))
    return Counter(cells[cause] for _, cells in sheet.lines if cells[what].lower() == "study")


def join(
    studies: Sequence[ExportedStudy],
    rows: Sequence[LabelRow],
    *,
    window_days: int = WINDOW_DAYS,
    any_positive: bool = False,
    seed: int = 0,
) -> Joined:
    """A study is labelled if all its results within the window agree or, with ``any_positive``, if one is positive."""
    matches = match(studies, rows)
    dated = any(row.day for row in rows)
    labelled, omissions = [], []
    for study, own in zip(studies, matches.rows, strict=True):
        results = [row for row in own if row.label]
        timely = [row for row in results if not (dated and study.day) or _within(row, study, window_days)]
        if any_positive:
            timely = [row for row in timely if POSITIVE_NAMES.fullmatch(label_key(row.label))] or timely
        if omission := _why_unlabelled(study, own, results, timely, window_days):
            omissions.append(Omission("study", study.source, *omission))
        else:
            labelled.append((study, min(timely, key=partial(_days_apart, study))))
    labels_of_image = defaultdict(set)
    for study, row in labelled:
        labels_of_image[study.digest].add(row.label)
    cause = "its images are also in a study with another label"
    omissions += [
        Omission("study", study.source, cause) for study, _ in labelled if len(labels_of_image[study.digest]) > 1
    ]
    labelled = [(study, row) for study, row in labelled if len(labels_of_image[study.digest]) == 1]
    undated = sum(dated and not study.day for study, _ in labelled)
    return Joined(_split_cases(labelled, seed), [*omissions, *_unused_rows(rows, matches)], undated)


def _within(row: LabelRow, study: ExportedStudy, days: int) -> bool:
    return _days_apart(study, row) <= days


def _days_apart(study: ExportedStudy, row: LabelRow) -> float:
    return abs((row.day - study.day).days) if row.day and study.day else math.inf


def _why_unlabelled(
    study: ExportedStudy, own: list[LabelRow], results: list[LabelRow], timely: list[LabelRow], window_days: int
) -> tuple[str, str] | None:
    lines = "sheet lines " + ", ".join(str(row.line) for row in own)
    if study.problem:
        return ("broken" if study.problem.status == "error" else "no axial CT series"), str(study.problem)
    if not own:
        return "no row in the sheet", ""
    if not results:
        return "no result in its rows", lines
    if not timely:
        return f"no test within {window_days} days of the scan", lines
    if len({row.label for row in timely}) > 1:
        return "conflicting labels", lines
    return None


def _unused_rows(rows: Sequence[LabelRow], matches: Matches) -> Iterator[Omission]:
    matched = {row.line for own in matches.rows for row in own}
    for row in rows:
        if row.line not in matched:
            cause = "no study in the export" if row.patient or row.accession else "no id"
            yield Omission(
                "row", f"line {row.line}", matches.doubtful.get(row.line, cause), row.accession or row.patient
            )


def _columns(labelled: list[tuple[ExportedStudy, LabelRow]]) -> list[dict[str, str]]:
    """The sheet's word counts over the header's. A column that is empty throughout is left out."""
    every, firsts = [], dict[str, ExportedStudy]()
    for study, row in labelled:
        first = firsts.setdefault(study.digest, study)
        own = {
            "test_date": row.day.isoformat() if row.day else "",
            "duplicate_of": "" if first is study else first.accession or first.patient or first.key,
        }
        stated = {title: cell or study.columns.get(title, "") for title, cell in row.columns.items()}
        every.append({**study.columns, **own, **stated})
    filled = {title for columns in every for title, cell in columns.items() if cell}
    titles = dict.fromkeys([*SOURCE_COLUMNS, *(title for columns in every for title in columns if title in filled)])
    return [{title: columns.get(title, "") for title in titles} for columns in every]


def _split_cases(labelled: list[tuple[ExportedStudy, LabelRow]], seed: int) -> list[Case]:
    cases = [
        Case(
            image=Path(study.source),
            label=row.label,
            patient=study.patient or row.patient or None,
            study_key=study.key,
            columns=columns,
        )
        for (study, row), columns in zip(labelled, _columns(labelled), strict=True)
    ]
    groups = connect(cases, [study.digest for study, _ in labelled])
    splits = assign_splits([case.label for case in cases], groups, seed)
    return [replace(case, split=split) for case, split in zip(cases, splits, strict=True)]
