"""The one way in which the command, the inference config and the Deploy app fill a folder of results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from covid_bundle.errors import BrokenStudiesError, SettingError, StudyError
from covid_bundle.imaging import Scan
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.inference import Predictor
from covid_bundle.inference.model import ModelLike, load_model
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import Result
from covid_bundle.reports.explanation import Explanation
from covid_bundle.scoring.folder import Entry, ResultFolder
from covid_bundle.scoring.writers import WRITERS
from covid_bundle.settings import Modality
from covid_bundle.threads import map_ahead


@dataclass(frozen=True)
class Task:
    """What is left to do for a study.

    Attributes:
        earlier: the result that the folder has for it, if scoring again would give the same.
        missing: the outputs that it still lacks.
    """

    scan: Scan
    entry: Entry
    earlier: Result | None
    missing: tuple[str, ...]

    @property
    def finished(self) -> Result | None:
        """Its result, if it need not be read again."""
        return None if self.missing else self.earlier


class BatchScorer:
    """A study that the folder already has, unchanged and with all that is asked for, is not read again.

    :meth:`results` does it all with ONNX Runtime. A caller with a network of its own, as MONAI's evaluator is, calls
    :meth:`plan` and :meth:`deliver` for each study, and then :meth:`summarize`.

    Args:
        model: a run or an exported bundle; None is the shipped model.
        folder: where results go.
        outputs: names of WRITERS.
        modality: what pictures show.
        lobes: one study's lobe mask, or a folder with one for each.
    """

    def __init__(
        self,
        model: ModelLike,
        folder: str | os.PathLike[str],
        outputs: Sequence[str] = (),
        modality: Modality | None = None,
        lobes: str | os.PathLike[str] | None = None,
    ) -> None:
        self.outputs = [outputs] if isinstance(outputs, str) else list(outputs)
        if unknown := [name for name in self.outputs if name not in WRITERS]:
            raise SettingError(f"There is no output {unknown[0]!r}; choose from {', '.join(WRITERS)}.")
        self.model = load_model(model)
        self.folder = ResultFolder(str(folder))
        self.folder.refuse_foreign_files(with_index="report" in self.outputs)
        self.modality = modality
        self.lobes = LobeMasks.at(lobes)

    def results(self, scans: Iterable[Scan]) -> Iterator[Result]:
        """The next study is read while this one is scored. The summary is written however this ends."""
        network = Predictor(self.model).network
        try:
            for task, work in map_ahead(self._read, self.lobes.check(scans) if self.lobes else scans):
                if isinstance(work, Result):
                    yield work
                else:
                    yield self.deliver(task, work, work.conclude(network(work.images)))
        finally:
            self.summarize()

    def plan(self, scan: Scan) -> Task:
        entry = Entry.of(scan, self.model.info, self.modality, self.lobes)
        earlier = self.folder.earlier(entry)
        settled = []
        if earlier:
            settled = [kind for kind, name in earlier.files.items() if (self.folder.path / name).exists()]
            settled += earlier.not_written
        return Task(scan, entry, earlier, tuple(kind for kind in self.outputs if kind not in settled))

    def deliver(self, task: Task, prepared: PreparedStudy, result: Result) -> Result:
        """Write the outputs that are missing, and then the result, which names them."""
        # A page of the study as it was would contradict the new result, so what it had is made again.
        outdated = [] if task.earlier else [kind for kind in self.folder.withdraw(task.entry) if kind in WRITERS]
        result = task.earlier or result
        explanation = Explanation(prepared, result)
        files, not_written = dict(result.files), dict(result.not_written)
        for kind in dict.fromkeys([*task.missing, *outdated]):
            name = task.entry.stem + WRITERS[kind].suffix
            try:
                WRITERS[kind].write(self.folder.path / name, explanation)
                files[kind] = name
            except StudyError as error:
                not_written[kind] = str(error)
        result = replace(result, files=files, not_written=not_written)
        self.folder.add(task.entry, result)
        return result

    def summarize(self) -> None:
        if not self.folder.path.is_dir():
            return
        self.folder.remove_drafts()
        self.folder.write_summary()
        kept_up = ["report"] if self.folder.has_index(self.model.info.id) else []
        for kind in dict.fromkeys([*self.outputs, *kept_up]):
            if write_summary := WRITERS[kind].write_summary:
                write_summary(self.folder.path, self.folder.rows(), self.model.info)

    def fail_if_broken(self, broken: int) -> None:
        if broken:
            raise BrokenStudiesError(
                f"{broken} of the studies could not be read; all results are in {self.folder.path}."
            )

    def _read(self, scan: Scan) -> tuple[Task, Result | PreparedStudy]:
        task = self.plan(scan)
        return task, task.finished or PreparedStudy.of(scan, self.model, self.modality, self.lobes)
