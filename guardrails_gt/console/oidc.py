"""Signs people in through an OpenID Connect provider. Authlib speaks the protocol."""

import logging
import re
import secrets
import time
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import FastAPI, Request, Response
from joserfc.errors import JoseError
from starlette.middleware.sessions import SessionMiddleware

from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.console.access import GROUP, User, user_with_role
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.refusal import Refusal

logger = logging.getLogger("guardrails_gt")

SIGN_IN, CALLBACK, SIGN_OUT = PATHS = ("/sign-in", "/sign-in/done", "/sign-out")
SESSION_SECONDS = 12 * 3_600
# A browser takes "//host" and "/\host" for another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,1000}")
_AGAIN = ("Sign in", SIGN_IN)
_FAILURES = (AuthlibBaseError, JoseError, httpx2.HTTPError, ValueError, KeyError, RuntimeError)


def signed_in_user(request: Request, settings: ConsoleSettings) -> User | None:
    session = request.session
    if session.get("until", 0) < time.time():
        return None
    return user_with_role(session["name"], session["groups"], settings)


def add_sign_in(app: FastAPI, settings: ConsoleSettings) -> None:
    """Add the routes, and the session's cookie. Call it after adding the other middleware."""
    oidc = settings.oidc
    discovery = f"{(oidc.issuer or '').rstrip('/')}/.well-known/openid-configuration"
    provider = OAuth().register(
        "provider",
        client_id=oidc.client_id,
        client_secret=oidc.client_secret and oidc.client_secret.get_secret_value(),
        server_metadata_url=discovery,
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes.split()])),
            "code_challenge_method": "S256",
            "timeout": 15,
        },
    )
    is_https = (settings.url or "").startswith("https:")
    app.add_middleware(
        SessionMiddleware,
        # The key lives as long as the process, so there is none to store. A restart signs out.
        secret_key=secrets.token_urlsafe(32),
        session_cookie="__Host-guardrails-gt" if is_https else "guardrails-gt",
        max_age=SESSION_SECONDS,
        https_only=is_https,
    )

    @app.get(SIGN_IN)
    async def sign_in(request: Request, then: str = "/") -> Response:
        request.session["then"] = then if _OWN_PATH.fullmatch(then) else "/"
        try:
            sent: Response = await provider.authorize_redirect(request, f"{settings.url}{CALLBACK}")
        except _FAILURES as error:
            raise _failure(502, error) from None
        return sent

    @app.get(CALLBACK)
    async def finish(request: Request) -> Response:
        try:
            claims = (await provider.authorize_access_token(request))["userinfo"]
        except _FAILURES as error:
            raise _failure(401, error) from None
        person = _person(claims, settings)
        then = request.session.get("then", "/")
        request.session.clear()
        request.session.update(person, until=time.time() + SESSION_SECONDS)
        return redirect(then)

    @app.post(SIGN_OUT)
    def sign_out(request: Request) -> Response:
        request.session.clear()
        done = Refusal(200, "You are signed out", "You can close this tab.", link=_AGAIN)
        return render(request, "message.html", refusal=done)


def _person(claims: dict[str, Any], settings: ConsoleSettings) -> dict[str, Any]:
    oidc = settings.oidc
    name = claims.get(oidc.name_claim)
    if not isinstance(name, str) or not name.strip():
        message = f"The provider sent no {oidc.name_claim}. Check the settings' oidc.name_claim."
        raise Refusal(403, "The sign-in didn't say who you are", message)
    if oidc.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Refusal(403, "Your address is not verified", "Verify it with your provider first.")
    given = claims.get(oidc.groups_claim) or []
    # A cookie has no room for all the groups of a large company.
    listed = {*settings.viewers, *settings.editors, *settings.approvers}
    groups = map(str, given if isinstance(given, list) else [given])
    return {"name": name, "groups": [each for each in groups if GROUP + each in listed]}


def _failure(status: int, error: Exception) -> Refusal:
    logger.warning("A sign-in failed: %r", error)
    message = (
        "The provider can't be reached, or didn't confirm it. The console's log has the cause."
    )
    return Refusal(status, "The sign-in didn't work", message, link=_AGAIN)
