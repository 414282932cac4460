"""MONAI Label's own OHIF, with a bar to correct and submit a label, and with no call to another host."""

import re
from importlib.resources import files

from fastapi import Request, Response
from fastapi.responses import FileResponse, HTMLResponse

PREFIX = "/ohif/"
SCRIPT = "covid-bundle.js"
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"


def own_answer(request: Request) -> Response | None:
    """None for whatever MONAI Label is to serve as it is."""
    name, built = request.url.path.removeprefix(PREFIX), files("monailabel.endpoints") / "static" / "ohif"
    if not request.url.path.startswith(PREFIX):
        return None
    if name == SCRIPT:
        return FileResponse(str(files(__package__) / "ohif.js"), media_type="text/javascript")
    if "." in name and name != "index.html":  # a file, and not one of the viewer's routes
        return None
    page = re.sub(r"<link[^>]*https://[^>]*>", "", (built / "index.html").read_text(encoding="utf-8"))
    page = page.replace("</head>", f'<script defer src="{PREFIX}{SCRIPT}"></script></head>')
    return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})
