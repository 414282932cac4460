"""Results that wait to be sent, until the destination has stored them."""

import logging
import shutil
import threading
import time
from pathlib import Path

from covid_bundle.errors import DeliveryError, UnreachableError, first_line
from covid_bundle.output import atomic, flush, remove, remove_drafts
from covid_bundle.transfer.address import Node
from covid_bundle.transfer.sending import send_folder

logger = logging.getLogger(__name__)
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30


class Outbox:
    """Each is a folder, named by when it was queued and by its study."""

    def __init__(self, root: Path, destination: Node | str, own_title: str) -> None:
        self.folder = root / "outbox"
        self.folder.mkdir(exist_ok=True)
        remove_drafts(self.folder)
        self.destination = destination
        self.own_title = own_title
        self._added = threading.Event()

    def add(self, study: str, files: Path) -> None:
        with atomic(self.folder / f"{time.time_ns()}-{study}") as draft:
            shutil.copytree(files, draft)
            for path in (*draft.iterdir(), draft):
                flush(path)
        flush(self.folder)
        self._added.set()

    def run(self) -> None:
        """Send for ever."""
        retry_seconds, last_failure = FIRST_RETRY_SECONDS, None
        while True:
            self._added.clear()
            failure = self._send_all()
            if failure and failure != last_failure:
                logger.warning("%s It will be tried again.", failure)
            self._added.wait(retry_seconds if failure else None)
            retry_seconds = min(2 * retry_seconds, LONGEST_RETRY_SECONDS) if failure else FIRST_RETRY_SECONDS
            last_failure = failure

    def _send_all(self) -> str | None:
        """Returns why some are left. A result that a later one supersedes is no longer sent."""
        waiting, failure = sorted(self.folder.glob("[!.]*")), None
        latest = {folder.name.partition("-")[2]: folder for folder in waiting}
        for folder in waiting:
            try:
                if latest[folder.name.partition("-")[2]] == folder:
                    send_folder(folder, self.destination, self.own_title)
                    logger.info("Sent a result to %s.", self.destination)
                remove(folder)
            except UnreachableError as error:
                return str(error)
            except DeliveryError as error:
                failure = str(error)
            except Exception as error:  # noqa: BLE001  # if this thread ended, nothing would be sent again
                failure = f"{folder} could not be sent: {first_line(error)}."
        return failure
