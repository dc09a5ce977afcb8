"""Tells a local address from any other, and a known key from a wrong one."""

import re
from collections.abc import Iterable
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address

_HOST_HEADER = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::\d*)?")


def is_loopback(host: str) -> bool:
    """Tell whether an address to listen on can be reached from this machine only."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def names_loopback(host_header: str | None) -> bool:
    """Tell whether a request's `Host` header names this machine.

    A web page can point its own domain at 127.0.0.1, but the browser still sends that domain here.
    """
    found = _HOST_HEADER.fullmatch(host_header or "")
    return found is not None and is_loopback(found["bracketed"] or found["plain"])


def is_known_key(given: str, keys: Iterable[str]) -> bool:
    """Compare a key with each known one, in a time that gives away neither a part nor a length."""
    digest = _digest(given)
    return sum(compare_digest(digest, _digest(key)) for key in keys) > 0


def _digest(key: str) -> bytes:
    return sha256(key.encode(errors="surrogatepass")).digest()
