"""Says which headers pass between the caller and the upstream."""

import re

import httpx2
from starlette.datastructures import Headers

# These describe one connection or one encoding of the body, and each side has its own.
_OF_THE_CONNECTION = (
    "connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|content-.*"
)
_NOT_TO_UPSTREAM = re.compile(
    f"{_OF_THE_CONNECTION}|host|expect|accept-encoding|cookie|forwarded|x-forwarded-.*|x-real-ip"
)
# Some gateways take their target from a header, and would send our key there.
_BESIDE_OUR_KEY = re.compile(
    "accept|user-agent|openai-beta|idempotency-key|x-(client-)?request-id|traceparent|tracestate"
)
_NOT_TO_CALLER = re.compile(
    f"{_OF_THE_CONNECTION}|date|server|set-cookie|etag|alt-svc|location|strict-transport-security"
    "|access-control-.*|x-guardrails-gt-.*"
)


def for_upstream(given: Headers, own_key: str | None) -> dict[str, str]:
    """Return the headers of a request. With `own_key`, the caller's key is not among them."""
    if own_key is None:
        headers = {k: v for k, v in given.items() if not _NOT_TO_UPSTREAM.fullmatch(k)}
    else:
        headers = {k: v for k, v in given.items() if _BESIDE_OUR_KEY.fullmatch(k)}
    if own_key:
        headers["authorization"] = f"Bearer {own_key}"
    return headers | {"content-type": "application/json"}


def for_caller(given: httpx2.Headers) -> dict[str, str]:
    """Return the headers of an answer, such as the rate limits and the id of the request."""
    pairs = ((name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in given.raw)
    return {name: value for name, value in pairs if not _NOT_TO_CALLER.fullmatch(name)}
