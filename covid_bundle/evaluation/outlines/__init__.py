"""Judging an outliner against the masks of a table."""
