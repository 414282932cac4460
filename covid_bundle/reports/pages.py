"""Self-contained HTML pages: escaped text, and pictures as data URIs."""

import base64
import io
from pathlib import Path
from typing import Any, Literal

import jinja2
from PIL import Image

from covid_bundle.output import write_text
from covid_bundle.reports.wording import METRIC_NAMES, format_figure

JPEG_QUALITY = 92

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("covid_bundle.reports"), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.globals |= {"metric_names": METRIC_NAMES}
_templates.filters["figure"] = format_figure


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, _templates.get_template(template).render(content))


def image_uri(image: Image.Image, kind: Literal["png", "jpeg"] = "png") -> str:
    image.save(buffer := io.BytesIO(), format=kind, quality=JPEG_QUALITY)
    return data_uri(buffer, kind)


def data_uri(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64," + base64.b64encode(buffer.getvalue()).decode()
