"""Statistics and thresholds. Nothing here does any I/O; docs/gate.md gives the method."""
