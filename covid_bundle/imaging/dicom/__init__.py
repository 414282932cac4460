"""DICOM: headers, pixels, and how frames become series and studies."""
