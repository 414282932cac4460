"""A run's folder. docs/training.md lists what it holds."""

import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnxruntime

from covid_bundle import __version__, formats, processes
from covid_bundle.cohort.cohort import SplitCases
from covid_bundle.errors import SettingError
from covid_bundle.formats import Stored
from covid_bundle.inference.model import StoredOutliner
from covid_bundle.inference.record import OutlinerInfo
from covid_bundle.locations import BUNDLE_ROOT
from covid_bundle.output import remove_drafts, require_unused, write_csv, write_json
from covid_bundle.settings import FREE, SCOPES, Settings

LIBRARIES = ("monai", "torch", "torchvision", "timm", "pytorch-ignite", "numpy", "scipy", "pydicom", "pillow")


class RunFolder:
    """Nothing is written until ``start``."""

    def __init__(self, *, output_dir: str | Path | None = None, resume: bool = False) -> None:
        if resume and output_dir is None:
            raise SettingError("To resume, name the run as the output.")
        self.path = Path(str(output_dir or processes.gather(time.strftime("runs/%Y%m%d-%H%M%S"))[0]))
        self.record = self.path / formats.RUN_RECORD
        self.metrics = self.path / formats.METRICS
        self.tensorboard = self.path / formats.TENSORBOARD
        self.best_checkpoint = self.path / formats.BEST_CHECKPOINT
        self.last_checkpoint = self.path / formats.LAST_CHECKPOINT
        self.bundle = self.path / formats.BUNDLE_IN_RUN
        self.resumed = resume and self.record.exists()
        if self.path.resolve().is_relative_to(BUNDLE_ROOT / "models"):
            raise SettingError(f"{self.path} is the place of the shipped model; choose another output.")
        if resume and processes.is_first() and (self.resumed or any(self.path.glob(f".*.{formats.RUN_RECORD}"))):
            remove_drafts(self.path)
        if not self.resumed and processes.is_first():
            require_unused(self.path)

    @property
    def outliner(self) -> StoredOutliner | None:
        """The copy that the run has kept, if any."""
        if not (record := self.path / formats.OUTLINER_RECORD).exists():
            return None
        return StoredOutliner(record.parent, OutlinerInfo.from_dict(json.loads(record.read_bytes())))

    def start(
        self,
        settings: Settings,
        cohort: SplitCases,
        config: dict[str, Any],
        overlay: dict[str, Any],
        outliner: StoredOutliner | None = None,
    ) -> None:
        """Record how the run is made, or check that it goes on as it began.

        Args:
            config: the config that runs, if one does.
            overlay: what that has changed of train.json, other than settings.
            outliner: the one that prepares a classifier's slices. The run keeps a copy, since another may be shipped
                before it is resumed.
        """
        record = {
            "seed": settings.seed,
            "settings": settings.stored(),
            "overlay": overlay,
            "versions": {"covid_bundle": __version__, "python": platform.python_version()}
            | {name: version(name) for name in LIBRARIES}
            | {"onnxruntime": onnxruntime.__version__},  # its GPU build is a distribution of another name
            "cases": [each.record for each in cohort.cases],
        }
        record = _as_json(record)
        if self.resumed:
            self._check_same(record)
        processes.wait_for_all()
        if not processes.is_first():
            return
        if not self.resumed:
            require_unused(self.path)  # again, since preparing the cohort may have taken hours
        write_json(self.record, formats.RUN.stamp(record))
        if outliner and not self.outliner:
            outliner.copy_to(self.path / formats.OUTLINER_IN_RUN)
            write_json(self.path / formats.OUTLINER_RECORD, outliner.info.to_dict())
        write_json(self.path / formats.RUN_CONFIG, _as_json(config | {"output_dir": self.path.absolute()}))
        rows = [each.case.to_row(self.path) for each in cohort.cases]
        write_csv(self.path / formats.SPLIT_OF_RUN, list(rows[0]), rows)
        if cohort.excluded:
            left_out = [each.case.to_row(self.path) | {"reason": each.reason} for each in cohort.excluded]
            write_csv(self.path / formats.EXCLUDED_OF_RUN, ["image", "label", "reason"], left_out)

    def _check_same(self, record: Stored) -> None:
        began = formats.RUN.read(self.record)
        for name, value in began["settings"].items():
            if SCOPES[name] is not FREE and record["settings"][name] != value:
                raise SettingError(f"{self.path} began with {name} = {value!r}, so it cannot be resumed with another.")
        if began["cases"] != record["cases"]:
            raise SettingError(
                f"{self.path} began with other images, labels, masks or splits, so it cannot be resumed."
            )


def _as_json(content: Stored) -> Stored:
    return dict(json.loads(json.dumps(content, default=str)))
