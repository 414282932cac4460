"""The MONAI Deploy app."""
