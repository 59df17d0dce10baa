"""The second stage: runs a `Plan` within its budget, and returns a `Measurement`."""
