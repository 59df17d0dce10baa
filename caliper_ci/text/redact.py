"""Keeps known secrets out of everything that we store or show."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from caliper_ci.text.shorten import CUT

MASK = "[redacted]"
SHORTEST_SECRET = 8  # masking a value such as "1" or "true" would only garble the text
SECRET_NAME = re.compile(
    r"(^|[_-])(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)($|[_-](?!FILE|PATH|URL|\d))", re.I
)
URL_PASSWORD = re.compile(r"\w+://[^/:@]*:([^/]+)@")
LOGIN_IN_A_URL = re.compile(r"(?<=://)\S*@")
PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]*)")
SECRET_PARAMETER = re.compile(r"(key|token|secret|password|auth|sig|signature|^code)$", re.I)
HEADER_VARIABLES = ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS", "COPILOT_PROVIDER_HEADERS")
SHORTEST_PIECE = 4


def secrets_in(environ: Mapping[str, str]) -> list[str]:
    named = [value.strip() for name, value in environ.items() if SECRET_NAME.search(name)]
    passwords = [match[1] for value in environ.values() if (match := URL_PASSWORD.match(value))]
    base_urls = [value.strip() for name, value in environ.items() if name.endswith("_BASE_URL")]
    in_queries = [secret for url in base_urls for secret in secrets_in_query(url)]
    headers = "\n".join(environ.get(name, "") for name in HEADER_VARIABLES).replace("\\n", "\n").splitlines()
    in_headers = [line.partition(":")[2].strip().removeprefix("Bearer ") for line in headers if line]
    return [*named, *passwords, *in_queries, *in_headers]


def secrets_in_query(url: str) -> list[str]:
    """Returns the values of parameters such as `api-key`, as written and decoded."""
    values = [value for name, value in PARAMETER.findall(url) if SECRET_PARAMETER.search(name)]
    return [*values, *map(unquote, values)]


def shown_url(url: str) -> str:
    """A repository's address with no user, password or query, since any of them may be a token."""
    return LOGIN_IN_A_URL.sub("", url).partition("?")[0]


def plain_query(url: str) -> str:
    """Returns a URL's query without its secrets."""
    plain = ((name, value) for name, value in PARAMETER.findall(url) if not SECRET_PARAMETER.search(name))
    return "&".join(f"{name}={value}" for name, value in plain)


class Redactor:
    """Masks the given secrets in a text, also where they are escaped or encoded."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Tools indent and reflow a secret of several lines, such as a private key.
        parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
        forms = {form for part in parts if len(part) >= SHORTEST_SECRET for form in _forms(part)}
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        if not self._forms:
            return text
        for form in self._forms:
            text = text.replace(form, MASK)
        # Text that was cut before it got here can hold the start or the end of a secret next to the cut.
        parts = CUT.split(text)
        for cut in range(1, len(parts), 2):
            before, after = parts[cut - 1], parts[cut + 1]
            if length := max(_overlap(before, form) for form in self._forms):
                parts[cut - 1] = before[:-length] + MASK
            if length := max(_overlap(form, after) for form in self._forms):
                parts[cut + 1] = MASK + after[length:]
        return "".join(parts)

    def in_bytes(self, content: bytes) -> bytes:
        for form in self._forms:
            content = content.replace(form.encode(errors="replace"), MASK.encode())
        return content


def _overlap(left: str, right: str) -> int:
    """Returns the length of the longest end of `left` that starts `right`, or 0 if it is very short."""
    lengths = range(SHORTEST_PIECE, min(len(left), len(right)) + 1)
    return max((length for length in lengths if left.endswith(right[:length])), default=0)


def _forms(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    # Base64 of a longer text encodes the secret in one of three ways, by its offset.
    aligned = (raw[start:][: (len(raw) - start) // 3 * 3] for start in range(3))
    encoded = {base64.b64encode(part).decode() for part in aligned}
    escaped = (json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    return {secret, *escaped, quote(raw, safe=""), raw.hex(), *encoded}
