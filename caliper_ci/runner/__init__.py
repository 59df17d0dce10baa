"""Runs one attempt, from opening its box to its grade."""
