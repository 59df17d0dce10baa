"""What every page has: its head, its policy and its style. This file needs no template engine."""

import base64
import hashlib
import html
import re
from collections.abc import Sequence
from pathlib import Path

from caliper_ci.report.escape import one_line

ASSETS = Path(__file__).with_name("assets")
SENTENCE_LIMIT = 2000
CODE_SPAN = re.compile(r"(?<![^\s(])`([^`]+)`")


def document(body: str, styles: Sequence[str], scripts: Sequence[str] = ()) -> str:
    """A whole page, which may use these files of `assets` and nothing else. `body` is already escaped."""
    style, script = _joined(styles), _joined(scripts)
    policy = f"default-src 'none'; style-src '{_policy_hash(style)}'; base-uri 'none'; form-action 'none'"
    script_element = ""
    if script:
        policy += f"; script-src '{_policy_hash(script)}'"
        script_element = f"<script>{script}</script>"
    # The title never holds the verdict, which a reader who picks blind would see on the tab.
    return f"""\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>caliper-ci evidence</title>
<style>{style}</style>
{script_element}
</head>
<body>
{body}
</body>
</html>
"""


def sentence_html(text: str) -> str:
    """Escapes one of our sentences, which may quote a pull request. Its `code spans` become code."""
    return CODE_SPAN.sub(r"<code>\1</code>", html.escape(one_line(text, SENTENCE_LIMIT), quote=False))


def _joined(names: Sequence[str]) -> str:
    return "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names)


def _policy_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
