"""One guarded request to the upstream, with its retries."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fastapi import Response

from guardrails_gt._pipeline.call import GuardedCall
from guardrails_gt.errors import ResponseBlocked, UsageError
from guardrails_gt.guard import Guard, pipeline_of
from guardrails_gt.integrations.openai.api import Json, UnreadableResponse
from guardrails_gt.policy import fallback_for
from guardrails_gt.server.errors import WRONG_SHAPE, json_response, log_failure
from guardrails_gt.server.proxy.apis import Api
from guardrails_gt.server.proxy.upstream import Upstream, unreadable
from guardrails_gt.server.service import raise_if_overloaded

OPTIONS_KEY = "guardrails_gt"


class ProxiedCall:
    """Asks the upstream, and reports what the policy did. Create it in a `guard.call` block."""

    def __init__(self, guard: Guard, api: Api, upstream: Upstream) -> None:
        self.api = api
        self.upstream = upstream
        self.guarded = _begin(guard, api)
        self._first_body = self._encoded(api.adapter.corrections())

    def body_for(self, feedback: str | None) -> bytes:
        """Return the body of an attempt, and tell the upstream's side if it is a retry."""
        if feedback is None:
            return self._first_body
        self.upstream.is_retry = True
        return self._encoded(self.api.adapter.corrections() | self.api.adapter.retry_with(feedback))

    def _encoded(self, changes: Json) -> bytes:
        return json.dumps(self.api.request | changes).encode()

    async def whole(self) -> Response:
        """Return the answer to a request that is not streamed."""
        drafts: list[Json] = []

        async def ask(feedback: str | None) -> Json:
            drafts.append(await self.upstream.fetch(self.body_for(feedback)))
            return drafts[-1]

        with reading_upstream():
            try:
                body = await self.guarded.attempts(self.api.adapter).arun(ask)
            except ResponseBlocked as blocked:
                raise_if_overloaded(blocked.result)
                text = fallback_for(self.guarded.policy, blocked.result)
                body = self.api.filtered(self.api.blocking.replaced(drafts[-1], text))
            return json_response(body, headers=self.headers(self.report()))

    def report(self, *, is_finished: bool = True) -> dict[str, str]:
        """Say what the policy did. What no check has seen is never called allowed."""
        if self.guarded.policy.background:
            return {"action": "unchecked"}
        if (outcome := self.guarded.outcome) is None:
            return {"action": "unchecked" if is_finished else "pending"}
        result = outcome.result
        return {"action": outcome.action, "status": result.status, "check_id": result.id}

    def headers(self, report: dict[str, str]) -> dict[str, str]:
        ours = {f"x-guardrails-gt-{name.replace('_', '-')}": report[name] for name in report}
        return self.upstream.headers | ours


def _begin(guard: Guard, api: Api) -> GuardedCall:
    try:
        return GuardedCall(pipeline_of(guard), api.read_input)
    except UsageError:
        if guard.policy.enforces:
            raise
    # A policy that withholds nothing must not break the app. This records the cause as an error.
    policy = replace(guard.policy, background=True)
    return GuardedCall(pipeline_of(guard), api.read_input, policy=policy)


@contextmanager
def reading_upstream() -> Iterator[None]:
    """Turn a response that the adapters can't read into an error that holds nothing of it."""
    try:
        yield
    except UnreadableResponse as error:
        raise unreadable(error.cause) from None
    except WRONG_SHAPE as error:
        log_failure("Reading the upstream's answer failed", error)
        raise unreadable("a field has a wrong type") from None
