"""The DICOM node behind ``covid-bundle listen``. All that it must not forget is in its folder, so it may be killed."""
