"""Self-contained HTML pages: escaped text, and pictures as data URIs."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.output import write_text
from covid_bundle.reports.wording import METRIC_NAMES, format_figure

PLOT_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("covid_bundle.reports"), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.globals |= {"metric_names": METRIC_NAMES}
_templates.filters["figure"] = format_figure


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, _templates.get_template(template).render(content))


def plot_uri(
    draw: Callable[..., None], *data: Any, inches: tuple[float, float] = (3.1, 3.1), polar: bool = False
) -> str:
    """The picture that ``draw(axes, *data)`` makes."""
    with matplotlib.rc_context(PLOT_STYLE):
        figure = Figure(inches, layout="constrained")
        axes: Axes = figure.add_subplot(polar=polar)
        draw(axes, *data)
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return _png_uri(buffer)


def picture_uri(pixels: NDArray[np.uint8]) -> str:
    Image.fromarray(np.array(pixels)).save(buffer := io.BytesIO(), format="png")
    return _png_uri(buffer)


def _png_uri(buffer: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
