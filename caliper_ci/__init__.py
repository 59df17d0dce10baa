"""Run a skill's evals on both sides of a pull request, and gate the merge on the difference."""

__version__ = "1.0.0"
