"""Us and stock MONAI, side by side. docs/performance.md has the method."""
