"""The third stage: from a `Measurement` to a `Result` and its exit code. It does no I/O."""
