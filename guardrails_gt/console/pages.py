"""Renders the console's templates, and builds its addresses."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from guardrails_gt import _pages
from guardrails_gt._display import percent, shorten
from guardrails_gt._pages.cards import marked_reference, marked_response
from guardrails_gt._pages.environment import environment_for
from guardrails_gt.console import assets, wording
from guardrails_gt.monitoring.attribution import lacks_reference
from guardrails_gt.monitoring.audit.review.entries import lacks_text
from guardrails_gt.references.provenance import is_removed


def url(path: str, /, **query: object) -> str:
    """Return an address with those of the parameters that have a value."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def redirect(path: str, /, **query: object) -> RedirectResponse:
    return RedirectResponse(url(path, **query), status_code=303)


def render(request: Request, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    """Render a page. Its frame needs no database, so that it can also say that one is down."""
    frame = {
        "user": getattr(request.state, "user", None),
        "path": request.scope["path"],
        "workspace": request.app.state.workspace,
        "can_sign_out": bool(request.app.state.settings.oidc.issuer),
        # Only a key is taken from the address, so that no link can put words on a page.
        "done": wording.DONE.get(request.query_params.get("done", "")),
    }
    return HTMLResponse(_environment.get_template(template).render(frame | values), status)


def _time(moment: datetime) -> Markup:
    """Render a time in UTC. The script turns it into the reader's own."""
    text = f"{moment.day} {moment:%b %Y, %H:%M} UTC"
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat("T", "seconds"), text)


def _count(number: int, one: str = "", many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or (one and f'{one}s')}".strip()


_environment = environment_for("guardrails_gt.console")
_environment.filters |= {"time": _time, "count": _count, "percent": percent, "shorten": shorten}
_environment.globals |= {
    "url": url,
    "wording": wording,
    "assets_version": assets.VERSION,
    "badge": _pages.badge,
    "marked_reference": marked_reference,
    "marked_response": marked_response,
    "is_removed": is_removed,
    "lacks_reference": lacks_reference,
    "lacks_text": lacks_text,
}
