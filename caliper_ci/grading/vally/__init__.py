"""Grades the graders of a Vally suite that need no judge, and scores a stimulus."""
