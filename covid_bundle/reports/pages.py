"""Self-contained HTML pages: escaped text, and pictures as data URIs."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from covid_bundle.output import write_text
from covid_bundle.reports.wording import METRIC_NAMES, format_figure

JPEG_QUALITY = 92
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
    return _data_uri(buffer, "png")


def image_uri(image: Image.Image, kind: Literal["png", "jpeg"] = "png") -> str:
    image.save(buffer := io.BytesIO(), format=kind, quality=JPEG_QUALITY)
    return _data_uri(buffer, kind)


def _data_uri(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64," + base64.b64encode(buffer.getvalue()).decode()
