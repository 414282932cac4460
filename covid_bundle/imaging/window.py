"""Windowing: which range of Hounsfield units becomes black to white."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import SettingError


@dataclass(frozen=True)
class Window:
    level: float
    width: float

    def __post_init__(self) -> None:
        if not self.width > 0:
            raise SettingError(f"A window's width must be above 0, not {self.width}.")

    @classmethod
    def of(cls, preset: str = "lung", level: float | None = None, width: float | None = None) -> "Window":
        """A preset, with its level or width replaced where one is given."""
        if preset not in PRESETS:
            raise SettingError(f"There is no window {preset!r}; choose from {', '.join(PRESETS)}.")
        base = PRESETS[preset]
        return cls(base.level if level is None else level, base.width if width is None else width)

    def apply(self, hu: NDArray[Any]) -> NDArray[np.float32]:
        """Map the window to [0, 1], and clip."""
        grey = np.subtract(hu, self.level - self.width / 2, dtype=np.float32)
        grey /= self.width
        return np.clip(grey, 0, 1, out=grey)


PRESETS = {
    "lung": Window(-600, 1500),
    "mediastinum": Window(50, 350),
    "soft_tissue": Window(40, 400),
    "bone": Window(400, 1800),
}
