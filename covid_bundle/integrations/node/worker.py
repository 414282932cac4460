"""Scoring the studies of the inbox."""

import logging
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset, dcmread

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices, PictureSlices, Scan, find_scans
from covid_bundle.imaging.dicom.choice import merit
from covid_bundle.imaging.dicom.series import Series
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.inference import Predictor
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import Result
from covid_bundle.integrations.node.inbox import Inbox, Turn
from covid_bundle.integrations.node.outbox import Outbox
from covid_bundle.integrations.node.standing import Reference, Standing
from covid_bundle.output import atomic, flush
from covid_bundle.reports.dicom.encoding import item
from covid_bundle.reports.explanation import Explanation
from covid_bundle.scoring import BatchScorer

logger = logging.getLogger(__name__)
REPORT = "report.dcm"
REFERRED_BY = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
SHORTEST_CHEST_MM = 60


class Worker:
    """DICOM never says that a study is complete. It is taken to be once the lungs are all there, or after a wait."""

    def __init__(self, scorer: BatchScorer, inbox: Inbox, outbox: Outbox | None, standings: Path) -> None:
        self.scorer = scorer
        self.inbox = inbox
        self.outbox = outbox
        self.standings = standings
        self.network = Predictor(scorer.model).network

    def take(self, turn: Turn) -> bool:
        """Returns whether the study has been dealt with."""
        try:
            scans = list(find_scans(turn.folder))
        except StudyError:  # it holds nothing but, say, a disc's index
            scans = []
        if not turn.is_overdue and not (scans and all(map(_may_be_complete, scans))):
            return False
        prepared = [PreparedStudy.of(scan, self.scorer.model) for scan in scans]
        if not (turn.is_overdue or all(map(_is_complete, prepared))) or not self.inbox.is_unchanged(turn):
            return False
        awaits_more = [self._settle(each, each.conclude(self.network(each.images))) for each in prepared]
        self.inbox.finish(turn, keep=any(awaits_more))
        return True

    def _settle(self, prepared: PreparedStudy, result: Result) -> bool:
        """Make it the study's result, unless it has a better one. Returns whether the rest of it may yet come."""
        task, standing = self.scorer.plan(prepared.scan), Standing.of(prepared, result)
        file = self.standings / f"{task.entry.digest}.json"
        earlier = Standing.read(file)
        if earlier and not standing.supersedes(earlier):
            logger.info("%s: what came later is no better, so its result stands.", prepared.scan.title)
        else:
            result = self.scorer.deliver(task, prepared, result)
            reports = self._file_reports(result, task.entry.digest, earlier.reports if earlier else [])
            flush(self.scorer.folder.path / f"{task.entry.stem}.json")
            replace(standing, reports=reports).write(file)
            logger.info("%s: %s", prepared.scan.title, result.label or Explanation(prepared, result).reason)
        is_sent_again = earlier and earlier.is_whole and earlier.series_uid == prepared.scan.series_uid
        return (result.coverage == "part" or result.status == "error") and not is_sent_again

    def _file_reports(self, result: Result, study: str, earlier: list[Reference]) -> list[Reference]:
        """Name the earlier reports in the new one, and queue it. Returns all of them."""
        if "dicom" not in result.files:
            logger.warning("No DICOM can be returned: %s", result.not_written["dicom"])
            return earlier
        folder = self.scorer.folder.path / result.files["dicom"]
        report = dcmread(folder / REPORT)
        own = {keyword: str(report[keyword].value) for keyword in REFERRED_BY}
        if superseded := [each for each in earlier if each != own]:
            report.PredecessorDocumentsSequence = [_reference(each) for each in superseded]
            with atomic(folder / REPORT) as draft:
                report.save_as(draft)
        for path in (*folder.iterdir(), folder):
            flush(path)
        if self.outbox:
            self.outbox.add(study, folder)
        return [*superseded, own]


def _may_be_complete(scan: Scan) -> bool:
    """By its headers."""
    if not isinstance(scan, DicomScan):
        return False
    return bool(scan.frontal_radiograph or (scan.chosen and scan.chosen.length_mm >= SHORTEST_CHEST_MM))


def _is_complete(prepared: PreparedStudy) -> bool:
    """Whether the series reaches past both ends of the lungs with no slice missing, and no better one has begun."""
    slices, scan = prepared.outcome, prepared.scan
    if not (isinstance(slices, CtSlices) and isinstance(scan, DicomScan)):
        return isinstance(slices, PictureSlices)
    series = Series(slices.study.grid.frames)
    is_best = all(merit(verdict.series) <= merit(series) for verdict in scan.verdicts if verdict.usable)
    return is_best and slices.is_whole and not slices.kept[[0, -1]].any() and not series.has_hole


def _reference(report: Reference) -> Dataset:
    instance = item(ReferencedSOPClassUID=report["SOPClassUID"], ReferencedSOPInstanceUID=report["SOPInstanceUID"])
    series = item(SeriesInstanceUID=report["SeriesInstanceUID"], ReferencedSOPSequence=[instance])
    return item(StudyInstanceUID=report["StudyInstanceUID"], ReferencedSeriesSequence=[series])
