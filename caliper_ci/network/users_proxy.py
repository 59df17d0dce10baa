"""The HTTP proxy that the user's own environment names."""

import base64
import contextlib
import ipaddress
import os
import re
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from caliper_ci.network.hosts import Host

VARIABLES = ("http_proxy", "https_proxy")
ALWAYS_EXEMPT = ("localhost", "127.0.0.1", "::1")
LOGIN = re.compile(r"[^/]*//([^/?#]+)@")


def proxy_for(scheme: str, host: Host, environ: Mapping[str, str]) -> str | None:
    """Returns the proxy's URL, or None if the host is reached directly."""
    proxy = _variable(environ, f"{scheme}_proxy")
    if not proxy or _is_exempt(host, _variable(environ, "no_proxy")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def login_headers(proxy: str) -> dict[str, str]:
    """Returns the header for the login in a proxy's URL, if it has one. Text is sent as UTF-8."""
    if not (found := LOGIN.match(proxy)):
        return {}
    user, _, password = found[1].partition(":")
    login = unquote_to_bytes(os.fsencode(f"{user}:{password}"))
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}


def _variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name) or environ.get(name.upper(), "")


def _is_exempt(host: Host, no_proxy: str) -> bool:
    # requests has one call for names and ranges, but it writes to os.environ, which our threads share.
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    for entry in [*no_proxy.replace(",", " ").split(), *ALWAYS_EXEMPT]:
        if proxy_bypass_environment(str(host), {"no": entry.lstrip("*.") or "*"}):
            return True
        with contextlib.suppress(ValueError):  # the host or the entry is a name
            if ipaddress.ip_address(host.name) in ipaddress.ip_network(entry, strict=False):
                return True
    return False
