"""MONAI Label and MONAI Deploy. Each is an optional install, and only adapts the library to its host."""
