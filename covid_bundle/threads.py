"""Threads for work that releases the GIL: decoding, resizing and NumPy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

# A cluster's scheduler often grants far fewer cores than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MAX_THREADS = 8  # beyond this the GIL is the limit


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(CORES, MAX_THREADS)) as pool:
        return list(pool.map(function, items))


def map_ahead[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like ``map``, but work on the next item goes on while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
