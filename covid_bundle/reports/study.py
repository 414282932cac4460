"""The page for one study."""

from pathlib import Path

from covid_bundle.imaging import CtSlices, PictureSlices
from covid_bundle.imaging.outlining.lungs import CONSOLIDATION_HU
from covid_bundle.inference import ModelInfo
from covid_bundle.reports import statements
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.pages import image_uri, write_page
from covid_bundle.reports.viewer import heat_uri, viewer
from covid_bundle.reports.views import COLOURS, picture_view


def write_study_page(path: Path, explanation: Explanation) -> None:
    slices = explanation.slices
    ct = slices if isinstance(slices, CtSlices) else None
    picture = None
    if isinstance(slices, PictureSlices):
        picture = {"grey": image_uri(picture_view(slices.study), "jpeg"), "heat": heat_uri(explanation, 0)}
    write_page(
        path,
        "study.html",
        script="viewer.js" if ct else None,
        title=explanation.title,
        reason=explanation.reason,
        result=explanation.result,
        info=explanation.info,
        about=statements.about_result(explanation),
        limits=statements.limits(explanation),
        findings=_findings(explanation.info),
        grid=ct.study.grid if ct else None,
        view=viewer(explanation, ct) if ct else None,
        picture=picture,
        colours=COLOURS,
        consolidation_hu=CONSOLIDATION_HU,
    )


def _findings(info: ModelInfo) -> list[str]:
    """The classes that get a curve, the positive one first."""
    classes = info.classes
    return [name for name in reversed(classes.names) if name not in (classes.normal, classes.uninformative)]
