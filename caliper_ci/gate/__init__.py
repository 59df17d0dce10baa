"""The statistics that decide whether a change made a skill worse. No I/O; see docs/maintainers/gate.md."""
