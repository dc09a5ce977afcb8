"""Puts the routes, the admission and the errors together as one ASGI app."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from guardrails_gt.server import checks, litellm
from guardrails_gt.server.admission import PROBES, Admission
from guardrails_gt.server.errors import ApiError, ErrorBody, as_api_error
from guardrails_gt.server.metrics import requests_counter, scrape
from guardrails_gt.server.proxy import routes as proxy
from guardrails_gt.server.service import Service, service_of

_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request is wrong, or the service is full."},
    "5XX": {"model": ErrorBody, "description": "The upstream failed, or the service isn't ready."},
}
# This only documents the keys. `Admission` checks them, before a body is read.
_KEY = HTTPBearer(auto_error=False, description="One of GUARDRAILS_GT_API_KEYS, if that is set.")

probes = APIRouter()
monitoring = APIRouter()


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """Say that the process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """Say whether the models are loaded."""
    if not service_of(request).is_ready:
        raise ApiError(503, "not_ready", "The models are not loaded yet. The log says more.")
    return {"status": "ready"}


@monitoring.get("/metrics", response_class=Response)
def metrics() -> Response:
    """Return the Prometheus metrics, added up over all workers."""
    return Response(scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="guardrails-gt",
        version=version("guardrails-gt"),
        lifespan=lambda _: service.running(),
        responses=_ERRORS,
        # The interactive pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # With an SDK, FastAPI opens a span under the caller's `traceparent`, and the guard's spans
        # go below it. Its log records would quote requests.
        telemetry={
            "auto_configure": True,
            "logs": False,
            "metrics": False,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"] in (*PROBES, "/metrics"),
        },
    )
    app.state.service = service
    app.include_router(probes)
    for router in (checks.router, proxy.router, litellm.router, monitoring):
        app.include_router(router, dependencies=[Depends(_KEY)])
    app.add_middleware(Admission, reloader=service.reloader)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer_with_error)
    requests_counter()
    return app


async def _answer_with_error(request: Request, error: Exception) -> Response:
    return as_api_error(error).response()
