"""Self-contained HTML pages: escaped text, pictures as data URIs, and no script but our own."""

import base64
import hashlib
import io
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import jinja2
from PIL import Image

from covid_bundle.output import write_text
from covid_bundle.reports.wording import METRIC_NAMES, format_figure, format_interval

JPEG_QUALITY = 92


def write_page(path: Path, template: str, script: str | None = None, **content: Any) -> None:
    """``script`` names a file beside the templates."""
    write_text(path, _templates.get_template(template).render(content, script=script and _script(script)))


def image_uri(image: Image.Image, kind: Literal["png", "jpeg"] = "png", quality: int = JPEG_QUALITY) -> str:
    image.save(buffer := io.BytesIO(), format=kind, quality=quality, compress_level=1)
    return _data_uri(buffer.getvalue(), kind)


def svg_uri(svg: str) -> str:
    return _data_uri(svg.encode(errors="backslashreplace"), "svg+xml")


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64," + base64.b64encode(content).decode()


@cache
def _script(name: str) -> dict[str, str]:
    """With the hash by which the page's security policy allows it."""
    source = files("covid_bundle.reports").joinpath("templates", name).read_text(encoding="utf-8")
    return {"source": source, "hash": base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("covid_bundle.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_templates.globals |= {"metric_names": METRIC_NAMES}
_templates.filters |= {"figure": format_figure, "interval": format_interval, "svg_uri": svg_uri}
