"""The statistics that decide whether a change made a skill worse. No I/O; docs/gate.md gives the method."""
