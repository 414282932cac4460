"""Which series of a study to score, and why not the others. docs/input.md states the rule for users."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.dicom.phases import separate_passes
from covid_bundle.imaging.dicom.series import Series, group_series

RADIOGRAPH_MODALITIES = ("CR", "DX")
CHEST = re.compile(r"chest|thora|lung|pulm|torax|poumon|hrct", re.IGNORECASE)
ELSEWHERE = re.compile(r"head|brain|skull|sinus|neck|abdom|pelvi|spine|extrem", re.IGNORECASE)
PROJECTION = re.compile(
    r"(?i:(?<![a-z])(thin|thick|slab|ax|lung)?(mip|min[ _]?ip|max[ _]?ip|vrt)(?![a-z]))|[a-z]M(in)?IP"
)
PROJECTION_TYPE = re.compile(r"\b(MINIMUM|MAXIMUM)\b|_RENDER")
HOUNSFIELD = re.compile(r"|HU|H\.U\.?|HOUNS.*|US")  # US is "unspecified", which some scanners write for reformats
EXPIRATION = re.compile(r"expir|exspir|ausatm|(?<![a-z])exs?p(?![a-z])", re.IGNORECASE)
LUNG_KERNEL = re.compile(r"lung|^[BI][a-z]?[5-8]\d|^FC(5\d|8\d)|^Y[A-D]$", re.IGNORECASE)
IDEAL_THICKNESS_MM = (1.0, 3.0)
COMPARABLE_LENGTH = 0.6  # of the longest series: a chest is about that much of a chest and abdomen
CRITERIA = (
    "it is a secondary capture",
    "another series is more plainly of the chest",
    "it was taken on breathing out",
    "another series covers much more of the body",
    "another series has slices nearer to 1-3 mm",
    "another series has a lung kernel",
    "another series has more slices",
    "an equal series comes before it",
)


@dataclass(frozen=True)
class Verdict:
    """``usable`` is false for what can never be scored as CT. ``passed_over`` is None for the chosen series."""

    series: Series
    usable: bool
    passed_over: str | None

    @property
    def is_rival(self) -> bool:
        """Whether its header is as good as the chosen one's, so that only its lungs can decide."""
        return self.passed_over in CRITERIA[-2:]


def judge_series(frames: Iterable[Frame]) -> list[Verdict]:
    """Every series of one study, the best first."""
    usable, refused = [], []
    for series in group_series(frames):
        if reason := _why_unusable(series):
            refused.append(Verdict(series, False, reason))
        else:
            usable += separate_passes(series)
    if not usable:
        return refused
    longest_mm = max(series.length_mm for series in usable)
    ranked = sorted((_rank(series, longest_mm), index) for index, series in enumerate(usable))
    (best_rank, best), verdicts = ranked[0], []
    for rank, index in ranked:
        lost_on = next((why for why, a, b in zip(CRITERIA, rank, best_rank, strict=True) if a != b), CRITERIA[-1])
        verdicts.append(Verdict(usable[index], True, None if index == best else lost_on))
    return verdicts + refused


def merit(series: Series) -> list[float]:
    """The greater is the better by its header alone, apart from its length, size and number."""
    return [-float(number) for number in _rank(series, 0)[:-2]]


def is_radiograph(series: Series) -> bool:
    layout = series.frames[0].layout
    return series.tags.modality in RADIOGRAPH_MODALITIES and layout is not None and layout.samples == 1


def _why_unusable(series: Series) -> str | None:
    tags, layout = series.tags, series.frames[0].layout
    if is_radiograph(series):
        return "it is a lateral radiograph" if series.frames[0].lateral else "it is a radiograph"
    if tags.modality != "CT":
        return f"its modality is {tags.modality or 'not given'}"
    if layout is None:
        return "it holds no images"
    if "LOCALIZER" in tags.image_type:
        return "it is a scout"
    if series.normal is None or layout.samples != 1:
        return "it is a screen capture, or lacks its geometry"
    if not series.is_axial:
        return "it is not axial"
    marks = f"{tags.image_type} {tags.technique}"
    if PROJECTION.search(f"{marks} {tags.description}") or PROJECTION_TYPE.search(marks):
        return "it is a projection"
    if not HOUNSFIELD.fullmatch(tags.units):
        return f"its values are {tags.units}, not Hounsfield units"
    return None


def _rank(series: Series, longest_mm: float) -> tuple[float, ...]:
    """One number for each of CRITERIA; lower is better."""
    tags = series.tags
    naming = f"{tags.body_part} {tags.description}"
    thinnest, thickest = IDEAL_THICKNESS_MM
    thickness = abs(series.thickness_mm or thickest)
    return (
        tags.is_capture,
        # A chest series is often unnamed, so only naming another region counts against a series.
        bool(ELSEWHERE.search(naming)) and not CHEST.search(naming),
        bool(EXPIRATION.search(tags.description)),
        0 if series.length_mm >= COMPARABLE_LENGTH * longest_mm else longest_mm - round(series.length_mm),
        round(max(0, math.log(thinnest / thickness), math.log(thickness / thickest)), 1),
        not (LUNG_KERNEL.search(tags.kernel) or "lung" in tags.description.lower()),
        -series.slice_count,
        int(tags.number) if tags.number.isdecimal() else math.inf,
    )
