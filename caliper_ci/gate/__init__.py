"""The statistics that decide whether a suite got worse. No I/O; docs/gate.md gives the method."""
