"""Connections to the provider, through the user's own HTTPS proxy and certificates."""

import os
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import urllib3

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.network.hosts import DEFAULT_PORTS, Host
from caliper_ci.network.users_proxy import login_headers, proxy_for
from caliper_ci.proxy.replies import Failure, Trouble

TIMEOUT = urllib3.Timeout(connect=15, read=900)
CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


def connection_pool(url: str, environ: Mapping[str, str]) -> urllib3.PoolManager:
    target = urlsplit(url)
    context = _tls_context(environ) if target.scheme == "https" else None
    host = Host(target.hostname or "", target.port or DEFAULT_PORTS.get(target.scheme))
    proxy = proxy_for(target.scheme, host, environ)
    settings: dict[str, Any] = {"maxsize": 64, "timeout": TIMEOUT, "ssl_context": context}
    if proxy is None:
        return urllib3.PoolManager(**settings)
    try:
        return urllib3.ProxyManager(proxy, proxy_headers=login_headers(proxy), **settings)
    except ValueError:
        cause = f"{target.scheme.upper()}_PROXY is not an HTTP proxy's URL."
        raise CannotMeasure(Problem(cause, "Write it as http://host:port.")) from None


def connection_failure(error: urllib3.exceptions.HTTPError) -> Failure:
    """Describes the error in our own words, since its text can hold the password of the user's proxy."""
    errors = urllib3.exceptions
    if isinstance(error, errors.SSLError):
        reason = getattr(error.args[0], "reason", None) or "no reason given"
        return Failure(Trouble.TLS, f"No TLS connection could be made ({reason}).")
    if isinstance(error, errors.NameResolutionError):
        return Failure(Trouble.UNREACHABLE, "The host's name is not known.")
    if isinstance(error, errors.ProxyError):
        message = "The proxy that HTTPS_PROXY or HTTP_PROXY names let no call through."
        return Failure(Trouble.UNREACHABLE, message)
    if isinstance(error, errors.NewConnectionError | errors.ConnectTimeoutError):
        return Failure(Trouble.UNREACHABLE, "Nothing accepts connections there.")
    return Failure(Trouble.BROKE_OFF, f"The connection to the provider broke ({type(error).__name__}).")


def _tls_context(environ: Mapping[str, str]) -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context()
    # Some builds of Python come with no system certificates.
    for bundle in {certifi.where(), *(environ.get(name, "") for name in CA_VARIABLES)}:
        if os.path.isfile(bundle):
            context.load_verify_locations(bundle)
    return context
