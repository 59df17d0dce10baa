import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.text.redact import MASK, Redactor, secrets_in

SECRET = 'päss"word/0123456789'


@pytest.mark.parametrize(
    "shown",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        quote(SECRET, safe=""),
        SECRET.encode().hex(),
    ],
)
def test_a_secret_is_known_in_its_usual_spellings(shown):
    redact = Redactor([SECRET])

    assert redact(f"<{shown}>") == f"<{MASK}>"
    assert redact.in_bytes(b"\xff" + shown.encode()) == b"\xff" + MASK.encode()


@given(st.binary(max_size=8), st.binary(max_size=8))
def test_a_secret_is_known_anywhere_within_base64(before, after):
    assert MASK in Redactor([SECRET])(base64.b64encode(before + SECRET.encode() + after).decode())


def test_secrets_are_told_by_their_names_and_short_values_are_left():
    environ = {
        "INPUT_GITHUB-TOKEN": "first-secret",
        "AWS_SECRET_ACCESS_KEY": "second-secret\n",
        "HTTPS_PROXY": "http://user:third-secret@proxy.invalid",
        "KEYBOARD": "no-secret-at-all",
        "TOKEN_FILE": "no-secret-at-all",
        "USE_KEY": "true",
    }

    shown = Redactor(secrets_in(environ))("first-secret second-secret third-secret no-secret-at-all true")

    assert shown == f"{MASK} {MASK} {MASK} no-secret-at-all true"
