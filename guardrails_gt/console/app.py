"""Puts the console together: who may come in, its screens, and its pages for what goes wrong."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from urllib.parse import unquote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.console import access, assets, oidc
from guardrails_gt.console.pages import redirect, render, url
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.screens import (
    answers,
    approving,
    editing,
    gaps,
    importing,
    learning,
    overview,
    preview,
    problems,
    review,
    try_it,
)
from guardrails_gt.console.workspace import Workspace
from guardrails_gt.errors import GuardrailsError, JudgeError, StoreError

MAX_FORM_BYTES = 4 * 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser would also hide a form's origin.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_SCREENS = (
    overview,
    review,
    answers,
    editing,
    approving,
    importing,
    preview,
    problems,
    gaps,
    try_it,
    learning,
)
_OUTAGE = "Reload this page to try again. If it goes on, pass this to whoever runs the console:"
_BAD_ADDRESS = ("This address or form is not right", "A part of it is missing or was changed.")


def create_app(workspace: Workspace, settings: ConsoleSettings) -> FastAPI:
    """Return the console. Raises `UsageError` if the settings would let anybody in."""
    settings.require_consistent()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with workspace.kept_up_to_date():
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan, max_body_size=MAX_FORM_BYTES)
    app.state.workspace, app.state.settings = workspace, settings
    for module in (assets, *_SCREENS):
        app.include_router(module.router)
    for kind in (Refusal, GuardrailsError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)

    @app.middleware("http")
    async def admit(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = _admit(request, settings) or await go_on(request)
        except Refusal as refusal:
            response = _explain(request, refusal)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    if settings.oidc.issuer:
        oidc.add_sign_in(app, settings)
    return app


def _admit(request: Request, settings: ConsoleSettings) -> Response | None:
    """Note who sends the request. Returns a response if they must sign in first."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if path in assets.PATHS:
        return None
    access.require_own_address(request, settings)
    if "\0" in path + unquote(query):
        raise Refusal(400, *_BAD_ADDRESS)
    if not settings.oidc.issuer:
        proxied = settings.user_header and access.proxied_user(request, settings)
        request.state.user = proxied or access.local_user(request)
    elif path not in oidc.PATHS:
        request.state.user = oidc.signed_in_user(request, settings)
        if request.state.user is None and request.method == "GET":
            return redirect(url(oidc.SIGN_IN, then=f"{path}?{query}".rstrip("?")))
        if request.state.user is None:
            advice = "Sign in again in another tab. Then reload this one, and your form is sent."
            raise Refusal(401, "Your session has ended", advice)
    return None


def _explain(request: Request, error: Exception) -> Response:
    refusal = _as_refusal(error)
    response = render(request, "message.html", status=refusal.status, refusal=refusal)
    response.headers.update(HEADERS)
    return response


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case StoreError():
            return Refusal(503, "The database can't be used right now", _OUTAGE, cause=str(error))
        case JudgeError():
            return Refusal(503, "The judge can't be used right now", _OUTAGE, cause=str(error))
        case GuardrailsError():
            return Refusal(400, "That can't be done", str(error))
        case HTTPException(status_code=404 | 405):
            message = "Check the address, or start from the overview."
            return Refusal(404, "There is no such page", message, link=("Overview", "/"))
        case HTTPException(status_code=413):
            file, form = importing.MAX_BYTES >> 20, MAX_FORM_BYTES >> 20
            return Refusal(413, "That is too large", f"A file may have {file} MB, a form {form}.")
        case HTTPException() | RequestValidationError():
            return Refusal(400, *_BAD_ADDRESS)
    return Refusal(500, "Something went wrong", "The console's log has the details.")
