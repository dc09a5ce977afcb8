"""Counts the service's answers, and gathers the metrics of all workers for a scrape."""

from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import Scope

from guardrails_gt.monitoring.metric_files import shared_folder

# Any other path has one label, so that a caller can't add series.
_COUNTED = (
    "/v1/check",
    "/v1/enforce",
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/models",
    "/beta/litellm_basic_guardrail_api",
)
_NOT_COUNTED = ("/healthz", "/readyz", "/metrics")


@cache
def requests_counter() -> Counter:
    """Return the counter. Its usual series start at zero, or `increase()` would miss the first."""
    name = "guardrails_gt_http_requests_total"
    counter = Counter(name, "Requests that the service answered.", ("route", "code"))
    for route in _COUNTED:
        for code in (200, 429):
            counter.labels(route, code)
    return counter


def count_request(scope: Scope, status: int) -> None:
    if (path := scope["path"]) not in _NOT_COUNTED:
        requests_counter().labels(path if path in _COUNTED else "other", status).inc()


def scrape() -> bytes:
    if (folder := shared_folder()) is None:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry, str(folder))
    return generate_latest(registry)
