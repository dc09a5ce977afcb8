"""Which routes are checked and which pass. Any other is refused, so a new one can't slip by."""

import logging
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from guardrails_gt._loop import Engine
from guardrails_gt.errors import UsageError
from guardrails_gt.integrations.openai.api import Api
from guardrails_gt.integrations.openai.chat import ChatApi
from guardrails_gt.integrations.openai.questions import RecentQuestions
from guardrails_gt.integrations.openai.responses import ResponsesApi

logger = logging.getLogger("guardrails_gt")

# None of these writes a reply to a user.
_PASSED_FAMILIES = {
    "audio",
    "containers",
    "content_provenance_checks",
    "embeddings",
    "files",
    "fine_tuning",
    "images",
    "models",
    "moderations",
    "organization",
    "projects",
    "skills",
    "uploads",
    "vaults",
    "vector_stores",
    "videos",
    "webhook_endpoints",
    "webhook_event_types",
}
_PASSED_ROUTES = re.compile(
    r"DELETE .*|(GET|POST) conversations(/[^/]+)?|POST conversations/[^/]+/items"
    r"|POST responses/(input_tokens|compact)"
)


class Routes:
    """Sorts the requests of one guarded client and its copies."""

    def __init__(self, engine: Engine) -> None:
        self._enforces = engine.policy.enforces
        self._recent = RecentQuestions()
        self._warned: set[str] = set()

    def api_for(self, options: Any) -> Api | None:
        """How to read this request and its reply, or None where it passes unchecked."""
        method, path = options.method.upper(), urlsplit(options.url).path.strip("/")
        family, nested, _ = path.partition("/")
        if family in _PASSED_FAMILIES or _PASSED_ROUTES.fullmatch(f"{method} {path}"):
            return None
        if method == "POST" and isinstance(options.json_data, Mapping):
            body = {**options.json_data, **(options.extra_json or {})}
            if path == "chat/completions":
                return ChatApi(body)
            if path == "responses" and not body.get("background"):
                return ResponsesApi(body, self._recent)
            if path == "responses":
                self.refuse("a response with background=True")
                return None
        # Without the ids in the path, so that a route is warned of once.
        self.refuse(f"{method} /{family}{'/...' if nested else ''}")
        return None

    def refuse(self, route: str) -> None:
        """Raise, or only warn where the policy would deliver any reply in any case."""
        if self._enforces:
            raise UsageError(
                f"A guarded client refuses {route}: it may return model text that the guard can't "
                "check. Use chat.completions or responses to create a reply, or make this call "
                "with the original client and pass its text to guard.check()."
            )
        if route not in self._warned:
            self._warned.add(route)
            logger.warning("The guard does not check %s; its replies pass unseen.", route)
