"""The node's parts, put together and kept running."""

import logging
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pynetdicom import _config, evt

from covid_bundle.errors import SettingError, describe_expected
from covid_bundle.formats import NODE_STATE
from covid_bundle.integrations.node.inbox import Inbox, Turn
from covid_bundle.integrations.node.outbox import Outbox
from covid_bundle.integrations.node.receiver import Receiver, application_entity
from covid_bundle.integrations.node.worker import Worker
from covid_bundle.scoring import BatchScorer
from covid_bundle.transfer.address import Node
from covid_bundle.transfer.sockets import FASTER

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.02
RETRY_SECONDS = 5
SUMMARY_TIME_SHARE = 0.05  # results.csv is written whole, and so ever more seldom as it grows


@dataclass(frozen=True, kw_only=True)
class NodeSettings:
    """``callers`` are the AE titles that may send; any may, if there are none."""

    host: str
    port: int
    title: str
    callers: list[str]
    destination: Node | str | None
    wait_seconds: float
    min_free_bytes: int


def serve(scorer: BatchScorer, settings: NodeSettings) -> None:
    """Until SIGINT or SIGTERM."""
    root = scorer.folder.path / NODE_STATE
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds patients' images
    try:
        with FileLock(root / "lock", blocking=False):
            _serve(scorer, settings, root)
    except Timeout as error:
        raise SettingError(f"Another node is using {scorer.folder.path}; choose another output.") from error


def _serve(scorer: BatchScorer, settings: NodeSettings, root: Path) -> None:
    inbox = Inbox(root, settings.wait_seconds)
    outbox = Outbox(root, settings.destination, settings.title) if settings.destination else None
    worker, entity = (
        Worker(scorer, inbox, outbox, root / "standings"),
        application_entity(settings.title, settings.callers),
    )
    _config.LOG_HANDLER_LEVEL = "none"  # it would format every packet for a log that is off
    handlers: list[Any] = [
        (evt.EVT_C_STORE, Receiver(inbox, settings.min_free_bytes)),
        (evt.EVT_REJECTED, _log_rejection),
    ]
    try:
        entity.start_server((settings.host, settings.port), block=False, evt_handlers=[*handlers, FASTER])
    except OSError as error:
        raise SettingError(f"We cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from error
    if outbox:
        threading.Thread(target=outbox.run, daemon=True).start()
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    logger.info(
        "Listening as %s. For research only, not for diagnosis.", Node(settings.title, settings.host, settings.port)
    )
    try:
        _work(worker, stopped)
    finally:
        entity.shutdown()
    scorer.summarize()


def _work(worker: Worker, stopped: threading.Event) -> None:
    is_stale, summary_due = True, 0.0
    while not stopped.is_set():
        try:
            if turn := worker.inbox.next_turn():
                is_stale |= _take(worker, turn)
            else:
                time.sleep(POLL_SECONDS)
            if is_stale and (started := time.monotonic()) >= summary_due:
                worker.scorer.summarize()
                is_stale, summary_due = False, started + (time.monotonic() - started) / SUMMARY_TIME_SHARE
            worker.inbox.expire()
        except OSError as error:  # such as a full disk
            logger.warning("%s It will be tried again.", describe_expected(error) or error)
            time.sleep(RETRY_SECONDS)


def _take(worker: Worker, turn: Turn) -> bool:
    try:
        return worker.take(turn)
    except OSError:
        worker.inbox.postpone(turn)  # the cause may be this study's alone
        raise
    except Exception:  # a bug that one study meets must not stop the rest
        logger.exception("The study in %s could not be scored, and is kept for a day.", turn.folder)
        worker.inbox.finish(turn, keep=True)
        return False


def _log_rejection(event: evt.Event) -> None:
    logger.warning("Refused a call from %r.", event.assoc.requestor.primitive.calling_ae_title)  # type: ignore[union-attr]
