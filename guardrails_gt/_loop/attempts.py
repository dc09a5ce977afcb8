"""The attempt loop, free of I/O: it yields what it needs done, and a driver does it."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from guardrails_gt._check import Basis, Request
from guardrails_gt._loop.feedback import feedback_on
from guardrails_gt._loop.shapes import Aside
from guardrails_gt.policy import Policy
from guardrails_gt.types import FinalAction, Result

_MILD_TO_STRICT = ("allow", "flag", "retry", "replace", "block")


@dataclass(frozen=True)
class Ask:
    """Get a reply, and send back its texts."""

    feedback: str | None


@dataclass(frozen=True)
class Check:
    """Check a text, and send back the `Result`."""

    request: Request
    retry: bool


@dataclass(frozen=True)
class Decision:
    """What to do with the last reply. It has no attempts where there was no text to check."""

    action: FinalAction
    attempts: tuple[Result, ...] = ()
    replacement: str = ""


def attempts(policy: Policy, request: Request) -> Generator[Ask | Check, Any, Decision]:
    """Ask and check until the policy wants no more retries."""
    made: list[Result] = []
    while True:
        texts: Sequence[str] = yield Ask(feedback_on(made) if made else None)
        if not texts:
            return Decision("allow", tuple(made))
        choices = []
        for text in texts:
            result: Result = yield Check(replace(request, response=text), retry=bool(made))
            action = policy.action_for(result, retries_made=len(made))
            if isinstance(text, Aside) and result.status == "abstained":
                action = "allow"
            choices.append((action, result))
        # The caller gets every choice, so the worst decides.
        action, result = max(
            choices, key=lambda choice: (_MILD_TO_STRICT.index(choice[0]), not choice[1].passed)
        )
        made.append(result)
        if action != "retry":
            return Decision(action, tuple(made), _replacement(policy, result))
        request = replace(request, basis=Basis(result.references, result.match))


def _replacement(policy: Policy, result: Result) -> str:
    sure = result.match is None or (result.match.confident and result.match.complete)
    if result.references and sure:
        return "\n\n".join(reference.answer for reference in result.references)
    return policy.fallback
