"""Plots as SVG. They are apart from pages.py, so that a study's page does not wait for Matplotlib."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PLOT_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.fonttype": "none",  # so that a journal can edit the text
    "svg.hashsalt": "",
}


def plot_svg(
    draw: Callable[..., None], *data: Any, inches: tuple[float, float] = (3.1, 3.1), polar: bool = False
) -> str:
    """The figure that ``draw(axes, *data)`` makes."""
    with matplotlib.rc_context(PLOT_STYLE):
        figure = Figure(inches, layout="constrained")
        axes: Axes = figure.add_subplot(polar=polar)
        draw(axes, *data)
        figure.savefig(
            buffer := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return buffer.getvalue()
