"""Processes, signals and loopback servers."""
