"""The names of the reports in an output folder."""

RESULT_FILE = "result.json"
COMMENT_FILE = "comment.md"
JUNIT_FILE = "junit.xml"
PAGE_FILE = "evidence.html"
MANIFEST_FILE = "manifest.json"
REPORTS = (RESULT_FILE, COMMENT_FILE, JUNIT_FILE, PAGE_FILE, MANIFEST_FILE)
"""Reports are removed in this order: the verdict first, and last the manifest that vouches for the rest."""
MANIFEST_KEYS = {"format", "protocol_hash", "artifacts"}
"""They tell our manifest from any other file of that name."""
