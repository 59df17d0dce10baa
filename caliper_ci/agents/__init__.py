"""Agent CLIs. One module for each, behind the `Agent` protocol."""
