"""Synthetic chest CT studies, to try the software on without patients."""
