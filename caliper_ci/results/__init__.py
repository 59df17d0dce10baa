"""The types of `result.json`."""
