"""From files to slices: finding studies, reading them, and finding their lungs. NumPy only."""

from covid_bundle.imaging.discovery import find_scan, find_scans, load_study
from covid_bundle.imaging.preprocessing import Preprocessing, Slices, prepare
from covid_bundle.imaging.scan import Scan
from covid_bundle.imaging.study import Study

__all__ = ["Preprocessing", "Scan", "Slices", "Study", "find_scan", "find_scans", "load_study", "prepare"]
