"""The commands. Each imports its job only when it runs, so that the others start quickly."""
