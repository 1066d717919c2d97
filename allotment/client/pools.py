"""Kept HTTP connections, with the proxy and the certificate authorities that the environment names."""

import os
from typing import Any
from urllib.parse import unquote

import urllib3

_CONNECT_SECONDS = 10


def request_timeout(seconds: float | None, *, sends_much: bool) -> urllib3.Timeout:
    """urllib3 sends the body under the connect timeout, and the server may make a large one wait its turn."""
    return urllib3.Timeout(connect=seconds if sends_much else _CONNECT_SECONDS, read=seconds)


def may_have_arrived(error: urllib3.exceptions.HTTPError) -> bool:
    if isinstance(error, urllib3.exceptions.ProxyError):
        return isinstance(error.original_error, ConnectionResetError)
    return isinstance(error, urllib3.exceptions.ProtocolError | urllib3.exceptions.ReadTimeoutError)


def pool_for(url: str) -> urllib3.PoolManager:
    """TLS and proxy support are imported only when needed, since every command starts here."""
    address = urllib3.util.parse_url(url)
    if address.scheme not in ("http", "https"):
        raise urllib3.exceptions.LocationValueError("its address must begin with http:// or https://")
    options: dict[str, Any] = {"retries": False}
    if address.scheme == "https" and not os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}:
        import certifi

        options["ca_certs"] = certifi.where()
    if any(name.lower().endswith("_proxy") for name in os.environ):
        from urllib.request import getproxies, proxy_bypass

        if (named := getproxies().get(address.scheme) or getproxies().get("all")) and not proxy_bypass(
            address.netloc or ""
        ):
            proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
            sign_in = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
            return urllib3.ProxyManager(proxy.url, proxy_headers=sign_in, **options)
    return urllib3.PoolManager(**options)
