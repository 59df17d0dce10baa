"""The HTTP proxy that the user's own environment names."""

from collections.abc import Mapping

VARIABLES = ("http_proxy", "https_proxy")


def proxy_for(scheme: str, host: str, environ: Mapping[str, str]) -> str | None:
    """Its URL, or None if this host is reached directly."""
    proxy = _variable(environ, f"{scheme}_proxy")
    if not proxy or _is_exempt(host, _variable(environ, "no_proxy")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name) or environ.get(name.upper(), "")


def _is_exempt(host: str, no_proxy: str) -> bool:
    domains = [entry.strip().lstrip("*.").lower() for entry in no_proxy.split(",") if entry.strip()]
    domains += ["localhost", "127.0.0.1", "::1"]
    return any(not domain or host == domain or host.endswith(f".{domain}") for domain in domains)
