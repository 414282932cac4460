"""From files to slices: finding studies, reading them, and finding their lungs. NumPy only."""

from covid_bundle.imaging.discovery import as_scan, find_scan, find_scans, load_study
from covid_bundle.imaging.picture import Picture
from covid_bundle.imaging.preprocessing import CtSlices, PictureSlices, Slices, prepare
from covid_bundle.imaging.scan import Scan
from covid_bundle.imaging.study import Study
from covid_bundle.settings import Preprocessing

__all__ = [
    "CtSlices",
    "Picture",
    "PictureSlices",
    "Preprocessing",
    "Scan",
    "Slices",
    "Study",
    "as_scan",
    "find_scan",
    "find_scans",
    "load_study",
    "prepare",
]
