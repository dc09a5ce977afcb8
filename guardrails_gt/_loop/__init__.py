"""The attempts of one guarded call."""

from guardrails_gt._loop.calls import Call
from guardrails_gt._loop.engine import Engine, GuardedCall
from guardrails_gt._loop.shapes import Asked, ReplyShape, TextChunks

__all__ = ["Asked", "Call", "Engine", "GuardedCall", "ReplyShape", "TextChunks"]
