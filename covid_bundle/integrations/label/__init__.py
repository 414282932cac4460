"""The MONAI Label app."""

import sys

import pydicom.uid

# MONAI Label imports pydicom-seg, which asks for this module of pydicom 2.
sys.modules.setdefault("pydicom._storage_sopclass_uids", pydicom.uid)
