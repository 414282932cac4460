"""Where MONAI Label looks for an app: in its server, and in the process of each background task."""

from covid_bundle.integrations.label.covid_app import CovidApp

__all__ = ["CovidApp"]
