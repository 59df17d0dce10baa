"""Reads eval files and SKILL.md into the shared types. Each eval format has a module."""
