"""Prepared slices on disk.

An entry's name is a hash of the source files' identity, the preprocessing settings, the outliner and the code that
prepares, so a change to any of them leads to another entry, never to a stale one.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from covid_bundle import imaging, processes
from covid_bundle.cohort.table import Case
from covid_bundle.errors import NoLungError, StudyError
from covid_bundle.imaging import CtSlices, Preprocessing, Scan, find_scan, find_scans, prepare
from covid_bundle.imaging.files import File, walk
from covid_bundle.imaging.outlining.coverage import Coverage
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.imaging.outlining.pattern import OpacityPattern
from covid_bundle.imaging.picture_check import Shown
from covid_bundle.imaging.preprocessing import Kind
from covid_bundle.imaging.volume import DETACHED_SUFFIXES
from covid_bundle.locations import PICTURE_CHECK
from covid_bundle.output import atomic, write_json
from covid_bundle.progress import track


@dataclass(frozen=True)
class PreparedCase:
    """A case whose slices are in the cache. Equal slices have an equal ``fingerprint``.

    ``title`` is what a page may call it. ``coverage`` and ``pattern`` come from the outlines of a CT volume, and
    ``shown`` from the check of a picture.
    """

    case: Case
    file: Path = field(repr=False)
    kind: Kind
    slice_count: int
    fingerprint: str
    scanner: str
    title: str = field(default="", kw_only=True)
    shown: Shown = field(default="chest", kw_only=True)
    coverage: Coverage | None = field(default=None, kw_only=True)
    pattern: OpacityPattern | None = field(default=None, repr=False, compare=False, kw_only=True)

    def images(self) -> NDArray[np.uint8]:
        """(slices, size, size), or (1, depth, size, size) for a 3D network, mapped from disk."""
        return np.load(self.file, mmap_mode="r")

    @property
    def record(self) -> str:
        """What a run keeps of it, to tell whether it is resumed on the same data."""
        return f"{self.fingerprint} {self.case.split} {self.case.label}"


@dataclass(frozen=True)
class Exclusion:
    case: Case
    error: StudyError

    @property
    def reason(self) -> str:
        return str(self.error)


def study_is_gone(image: Path, key: str) -> StudyError:
    return StudyError(image, f"no longer holds the study {key}")


def cache_folder(chosen: str | Path | None = None) -> Path:
    folder = Path(chosen or platformdirs.user_cache_path("covid_bundle"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds patients' images
    return folder


def prepare_cases(
    cases: Sequence[Case], settings: Preprocessing, cache_dir: str | Path | None = None, outliner: Path | None = None
) -> tuple[list[PreparedCase], list[Exclusion]]:
    """Prepare what is not yet cached. A case that cannot be prepared is left out, and the others go on.

    ``outliner`` is the ONNX file of the network that finds the lungs; by default the shipped model's.
    """
    folder = cache_folder(cache_dir)
    if processes.count() > 1:
        _prepare_cases(list(processes.own_share(cases)), settings, outliner, folder)
        processes.wait_for_all()
    return _prepare_cases(cases, settings, outliner, folder)


def _prepare_cases(
    cases: Sequence[Case], settings: Preprocessing, outliner: Path | None, folder: Path
) -> tuple[list[PreparedCase], list[Exclusion]]:
    by_image = defaultdict(list)
    for index, case in enumerate(cases):
        by_image[case.image].append(index)
    outcomes: dict[int, PreparedCase | Exclusion] = {}
    for image, indices in track(by_image.items(), "Preparing", "cases"):
        identity = ascii((code_digest(), stored_outliner(outliner).digest, settings, stamps(image)))
        source = hashlib.sha256(identity.encode())
        entries = {}
        for key in {cases[index].study_key for index in indices}:
            digest = source.copy()
            digest.update(key.encode())
            entries[key] = folder / f"{digest.hexdigest()[:40]}.json"
        faults = dict(
            _fill(image, {key: entry for key, entry in entries.items() if not is_whole(entry)}, settings, outliner)
        )
        for index in indices:
            case = cases[index]
            if case.study_key in faults:
                outcomes[index] = Exclusion(case, faults[case.study_key])
            else:
                outcomes[index] = _stored(case, entries[case.study_key])
    ordered = [outcomes[index] for index in range(len(cases))]
    return (
        [outcome for outcome in ordered if isinstance(outcome, PreparedCase)],
        [outcome for outcome in ordered if isinstance(outcome, Exclusion)],
    )


def is_whole(entry: Path) -> bool:
    return entry.exists() and entry.with_suffix(".npy").exists()


def stamps(image: Path) -> list[object]:
    detached = File(str(image)).has_suffix(*DETACHED_SUFFIXES)
    return [image.name, *(file.stamp() for file in walk(image.parent if detached else image))]


@cache
def code_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(imaging.__file__).parent.rglob("*.py"))]
    libraries = [version(name).encode() for name in ("pillow", "imagecodecs", "scipy", "numpy")]
    return hashlib.sha256(b"".join([*sources, *libraries, PICTURE_CHECK.read_bytes()])).hexdigest()


def _fill(
    image: Path, entries: dict[str, Path], settings: Preprocessing, outliner: Path | None
) -> Iterator[tuple[str, StudyError]]:
    """Write the entries, by study key, reading the headers at ``image`` once. Yields the key and cause of failures."""
    keyed = set(entries) - {""}
    try:
        if "" in entries:
            _store(find_scan(image, stack=settings.modality == "ct"), entries[""], settings, outliner)
    except StudyError as error:
        yield "", error.with_traceback(None)
    try:
        for scan in find_scans(image, progress=len(keyed) > 1) if keyed else ():
            if scan.key in keyed and Path(scan.source) == image:
                keyed.remove(scan.key)
                try:
                    _store(scan, entries[scan.key], settings, outliner)
                except StudyError as error:
                    yield scan.key, error.with_traceback(None)
        yield from ((key, study_is_gone(image, key)) for key in keyed)
    except StudyError as error:
        yield from ((key, error.with_traceback(None)) for key in keyed)


def _store(scan: Scan, entry: Path, settings: Preprocessing, outliner: Path | None) -> None:
    slices = prepare(scan, settings, settings.modality, outliner)
    if not len(slices.images):
        raise NoLungError.of(scan.source)
    with atomic(entry.with_suffix(".npy")) as draft:
        np.save(draft, slices.images)
    fingerprint = hashlib.sha256(slices.images.tobytes()).hexdigest()[:16]
    facts: dict[str, object] = {
        "kind": slices.study.kind,
        "slice_count": len(slices.images),
        "fingerprint": fingerprint,
    }
    if isinstance(slices, CtSlices):
        pattern = OpacityPattern.of(slices.lungs.outline, slices.kept)
        facts |= {"coverage": slices.lungs.coverage, "pattern": asdict(pattern)}
    else:
        facts["shown"] = slices.shown
    write_json(entry, facts | {"scanner": scan.scanner, "title": scan.title})


def _stored(case: Case, entry: Path) -> PreparedCase:
    facts = json.loads(entry.read_bytes())
    if "pattern" in facts:
        facts["pattern"] = OpacityPattern(**facts["pattern"])
    return PreparedCase(case, entry.with_suffix(".npy"), **facts)
