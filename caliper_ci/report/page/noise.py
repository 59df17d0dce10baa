"""Takes out of a step's text what would differ between any two attempts, however alike they are."""

import re

RANDOM_NAMES = (
    r"caliper-ci-[\w-]{8}[/-][\w-]{8}",  # a box's folder, also as a CLI spells it in one file name
    r"(?<=/tmp/)[\w.-]+",
    r"\btmp[._-]?[A-Za-z0-9_]{6,}",  # from mktemp and its like
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",
    r"\b(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{7,}\b",
    r"\b(?:toolu|call|msg|req)_(?=[A-Za-z_]*\d)\w{6,}",
)
READINGS = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z-]*",
    r"\b\d\d:\d\d:\d\d[\d.]*",
    r"\b[A-Z][a-z]{2} +\d\d? \d\d:\d\d\b(?!:)",  # as `ls -l` prints it
    r"(?<![\d.])(?:\d+ ?ms|\d+\.\d+ ?(?:ms|s|seconds))\b",
    r"\b1\d{9}(?:\d{3})?\b",  # seconds or milliseconds since 1970
    r"(?i:\bpid\W{1,3}\d+)",
    r"\bID:? \w{4,}",
)
"""Clocks and counters. In a call they are the agent's choice, so they are noise only in what comes back."""

RANDOM_NAME = re.compile("|".join(RANDOM_NAMES))
READING = re.compile("|".join(READINGS))
WORKING_FOLDER = re.compile(r"(?<![\w./-])(?:/[\w./-]*/home/work|\.)/")


def call_without_noise(text: str) -> str:
    return " ".join(RANDOM_NAME.sub("*", WORKING_FOLDER.sub("", text)).split())


def output_without_noise(text: str) -> str:
    return call_without_noise(READING.sub("*", text))
