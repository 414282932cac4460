"""A trained network becomes a MONAI bundle."""

from covid_bundle.export.bundle import export_model, write_bundle

__all__ = ["export_model", "write_bundle"]
