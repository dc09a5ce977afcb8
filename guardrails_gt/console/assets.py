"""Serves the style sheet, the script, the icon and the health probe, which need no sign-in."""

from hashlib import sha256
from importlib.resources import files

from fastapi import APIRouter, Request, Response

router = APIRouter()

_OWN = files("guardrails_gt.console") / "static"
_STYLES = (
    files("guardrails_gt._pages") / "templates/page.css",
    _OWN / "frame.css",
    _OWN / "screens.css",
)
_FILES = {
    "/console.css": ("text/css", b"\n".join(each.read_bytes() for each in _STYLES)),
    "/console.js": ("text/javascript", (_OWN / "console.js").read_bytes()),
    "/icon.svg": ("image/svg+xml", (_OWN / "icon.svg").read_bytes()),
}
PATHS = (*_FILES, "/healthz")
# It is in each file's address, so that a browser can keep the file until it changes.
VERSION = sha256(repr(_FILES).encode()).hexdigest()[:10]


@router.get("/healthz")
async def healthz() -> Response:
    return Response("ok", media_type="text/plain")


async def _file(request: Request) -> Response:
    kind, content = _FILES[request.scope["path"]]
    return Response(content, media_type=kind, headers={"Cache-Control": "max-age=31536000"})


for _path in _FILES:
    router.add_api_route(_path, _file)
