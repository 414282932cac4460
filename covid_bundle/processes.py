"""Working as one of several processes that torchrun has started. Alone, all of this does nothing, without torch."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

PATIENCE = timedelta(hours=6)  # one process may prepare large studies for much longer than another
failed = threading.Event()  # for whoever catches a failure and then exits


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if count() > 1 else 0


def local_rank() -> int:
    return int(os.environ["LOCAL_RANK"]) if count() > 1 else 0


def is_first() -> bool:
    """The first process alone writes and speaks."""
    return rank() == 0


def join() -> None:
    """Meet the other processes, unless that has been done."""
    import torch
    from torch import distributed

    if "TORCHELASTIC_RUN_ID" not in os.environ or distributed.is_initialized():
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(local_rank())
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
    atexit.register(_leave)
    if not is_first():
        logging.getLogger("covid_bundle").setLevel(logging.ERROR)


def _leave() -> None:
    """After a failure the others may be in a collective, where NCCL would wait for ever. torchrun then ends them."""
    from torch import distributed

    if not (failed.is_set() or hasattr(sys, "last_value")):  # Python sets that for an uncaught exception
        distributed.destroy_process_group()


def own_share[T](items: Iterable[T]) -> Iterator[T]:
    """Each item goes to exactly one process, in turn."""
    return islice(items, rank(), None, count())


def gather[T](own: T) -> list[T]:
    """Every process's value, by rank. All must call it, so it is also where they wait for each other."""
    if count() == 1:
        return [own]
    from torch import distributed

    join()
    everyones: list[Any] = [None] * count()
    distributed.all_gather_object(everyones, own)
    return everyones


def wait_for_all() -> None:
    gather(None)
