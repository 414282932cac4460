"""Progress bars, on standard error and only where someone is watching."""

from collections.abc import Iterable

from tqdm import tqdm


def track[T](items: Iterable[T], description: str, unit: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, desc=description, unit=f" {unit}", total=total, leave=False, disable=None, delay=0.5)
