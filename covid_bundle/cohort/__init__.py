"""Cohorts: what an export holds, its labels, its split, and its prepared slices."""
