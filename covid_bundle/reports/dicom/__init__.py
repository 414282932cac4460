"""A result as DICOM, filed under its study: a report, a segmentation and the key slices."""
