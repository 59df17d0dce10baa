"""Grades a finished agent run: its asserts, the judge's verdicts, activation and cheating."""
