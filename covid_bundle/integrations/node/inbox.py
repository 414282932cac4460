"""Images that have been taken and not yet dealt with, in a folder for each study."""

import hashlib
import os
import threading
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from covid_bundle.output import flush, remove

FIRST_PAUSE_SECONDS = 0.1  # without an image, after which a study is first looked at
KEEP_SECONDS = 24 * 3600  # for the images of a study of which the rest may still come


@dataclass
class Arrival:
    """How a study's images have come in.

    Attributes:
        last: when the latest came, by the monotonic clock.
        pause: how long there must be no further one before the study is looked at.
        judged: whether it has been scored as it is, and is only being kept.
    """

    last: float = field(default_factory=time.monotonic)
    pause: float = FIRST_PAUSE_SECONDS
    looked_at: bool = False
    judged: bool = False


@dataclass(frozen=True)
class Turn:
    """A study as it stood at one moment. ``is_overdue`` says that no more of it is to be waited for."""

    folder: Path
    last: float
    is_overdue: bool


class Inbox:
    """Receiving threads ``add``; one other takes turns."""

    def __init__(self, root: Path, wait_seconds: float) -> None:
        self.studies, self.drafts = root / "images", root / "drafts"
        self.wait_seconds = wait_seconds
        remove(self.drafts)
        for folder in (self.studies, self.drafts):
            folder.mkdir(exist_ok=True)
        self._lock = threading.Lock()
        self._arrivals = {folder: Arrival() for folder in self.studies.iterdir()}

    def add(self, study: object, content: bytes) -> None:
        """Returns once the file is on the disk. It is named by its content, since an anonymiser may repeat a UID."""
        folder, draft = self.studies / _digest(ascii(study).encode()), self.drafts / uuid.uuid4().hex
        try:
            draft.write_bytes(content)
            flush(draft)
            file = folder / f"{_digest(content)}.dcm"
            with self._lock:
                if not folder.is_dir():
                    folder.mkdir()
                    flush(self.studies)
                os.replace(draft, file)
                earlier = self._arrivals.get(folder)
                self._arrivals[folder] = Arrival(pause=self._next_pause(earlier))
                flush(folder)
        finally:
            draft.unlink(missing_ok=True)

    def next_turn(self) -> Turn | None:
        """The study that has waited longest for a look, if any is due one."""
        now = time.monotonic()
        with self._lock:
            for folder, arrival in sorted(self._arrivals.items(), key=lambda pair: pair[1].last):
                quiet = now - arrival.last
                if not arrival.judged and quiet >= (self.wait_seconds if arrival.looked_at else arrival.pause):
                    arrival.looked_at = True
                    return Turn(folder, arrival.last, quiet >= self.wait_seconds)
        return None

    def is_unchanged(self, turn: Turn) -> bool:
        with self._lock:
            return self._arrivals[turn.folder].last == turn.last

    def postpone(self, turn: Turn) -> None:
        """Put the study behind all others, as if an image of it had just come."""
        with self._lock:
            if arrival := self._arrivals.get(turn.folder):
                arrival.last = time.monotonic()

    def finish(self, turn: Turn, *, keep: bool) -> None:
        """Delete the study's images, or keep them for a while. If more have come meanwhile, it gets another turn."""
        with self._lock:
            if self._arrivals[turn.folder].last != turn.last:
                return
            if keep and time.time() - turn.folder.stat().st_mtime < KEEP_SECONDS:
                self._arrivals[turn.folder].judged = True
                return
            del self._arrivals[turn.folder]
            done = turn.folder.rename(self.drafts / uuid.uuid4().hex)  # at once, so that no kill leaves a part
        remove(done)

    def expire(self) -> None:
        """Delete the images that have been kept for long enough."""
        since = time.monotonic() - KEEP_SECONDS
        with self._lock:
            old = [
                Turn(folder, own.last, True)
                for folder, own in self._arrivals.items()
                if own.judged and own.last < since
            ]
        for turn in old:
            self.finish(turn, keep=False)

    def _next_pause(self, earlier: Arrival | None) -> float:
        """After a look that came too soon, the next waits longer."""
        if earlier is None:
            return FIRST_PAUSE_SECONDS
        return min(2 * earlier.pause, self.wait_seconds) if earlier.looked_at else earlier.pause


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
