"""Eval files and SKILL.md, read into the shared types. One module for each format."""
