"""`guard.wrap`: a runnable in, a runnable out."""

from guardrails_gt.integrations.runnable.guarded import wrap_runnable

__all__ = ["wrap_runnable"]
