"""Talking to GitHub: its API, and the files and commands of a workflow step."""
