"""Reads YAML and JSON that people wrote, with limits and with line numbers for errors."""
