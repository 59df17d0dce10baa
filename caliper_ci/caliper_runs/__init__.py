"""Caliper's `run`, `list`, `report` and `compare`, and its results file."""
