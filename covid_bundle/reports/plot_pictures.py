"""Plots as pictures for a page. They are apart from pages.py, so that a study's page does not wait for Matplotlib."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covid_bundle.reports.pages import data_uri

PLOT_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def plot_uri(
    draw: Callable[..., None], *data: Any, inches: tuple[float, float] = (3.1, 3.1), polar: bool = False
) -> str:
    """The picture that ``draw(axes, *data)`` makes."""
    with matplotlib.rc_context(PLOT_STYLE):
        figure = Figure(inches, layout="constrained")
        axes: Axes = figure.add_subplot(polar=polar)
        draw(axes, *data)
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return data_uri(buffer, "png")
