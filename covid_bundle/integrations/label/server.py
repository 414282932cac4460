"""Starting MONAI Label's server with our app, and with safer settings than its own."""

import ipaddress
import json
import os
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from covid_bundle.errors import CovidBundleError, SettingError
from covid_bundle.inference import Model
from covid_bundle.integrations.label.sources import open_source


def serve(studies: str, model: Model, work: Path, host: str, port: int) -> None:
    if not find_spec("monailabel"):
        raise SettingError("MONAI Label is not installed; run python scripts/install.py label.")
    work.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds patients' images
    studies = open_source(studies, work, model.info.preprocessing.modality).address
    # MONAI Label reads these as it is imported, here and in its background tasks.
    os.environ |= {
        "MONAI_LABEL_APP_DIR": str(Path(__file__).parent / "app"),
        "MONAI_LABEL_STUDIES": studies,
        "MONAI_LABEL_APP_CONF": json.dumps({"model": str(model.root.absolute()), "work": str(work.absolute())}),
        "MONAI_LABEL_SERVER_PORT": str(port),
        "MONAI_LABEL_SESSION_PATH": str(work.absolute() / "sessions"),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",
        "MONAI_LABEL_TRACKING_ENABLED": "false",
    }
    os.environ.setdefault("PYTHONPATH", "")  # without it, a background task never starts
    import uvicorn
    from fastapi import Request
    from fastapi.responses import JSONResponse
    from monailabel.interfaces.exception import MONAILabelException
    from monailabel.interfaces.utils.app import app_instance

    with redirect_stdout(None):  # it says that it allows any origin, which is undone below
        from monailabel.app import app

    from covid_bundle.integrations.label.ohif import own_answer
    from covid_bundle.integrations.label.overlays import OVERLAYS

    app_instance()  # now, so that a wrong path is one line and not a server that fails to start
    app.user_middleware.clear()  # its only one lets any web page read the patients' images

    @app.middleware("http")
    async def screen_request(request: Request, respond: Callable[[Request], Awaitable[Any]]) -> Any:
        named, origin = request.headers.get("host", ""), request.headers.get("origin")
        rebound = _is_loopback(host) and not _is_loopback(urlsplit(f"//{named}").hostname)
        if rebound or (origin and urlsplit(origin).netloc != named):
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        output, model_name = request.query_params.get("output"), request.url.path.removeprefix("/infer/")
        if output == "dicom_seg" or (output == "image" and model_name not in OVERLAYS):
            detail = f"There is no such output; for output=image, choose a model from {', '.join(OVERLAYS)}."
            return JSONResponse({"detail": detail}, 400)
        return own_answer(request) or await respond(request)

    @app.exception_handler(CovidBundleError)
    @app.exception_handler(MONAILabelException)
    def explain(_request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": getattr(error, "msg", str(error))}, 400)

    uvicorn.run(app, host=host, port=port, access_log=False)


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
