"""The attempts of one guarded call."""

from guardrails_gt._loop.calls import Call
from guardrails_gt._loop.engine import Engine, GuardedCall
from guardrails_gt._loop.shapes import Aside, Asked, Irreplaceable, ReplyShape, TextChunks

__all__ = [
    "Aside",
    "Asked",
    "Call",
    "Engine",
    "GuardedCall",
    "Irreplaceable",
    "ReplyShape",
    "TextChunks",
]
