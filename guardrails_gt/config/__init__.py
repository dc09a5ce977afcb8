"""Settings as data: a TOML file and the environment. It is for this library, and is not public API.

settings = load_settings("guardrails.toml")
guards = {name: Guard(**guard_arguments(settings, name)) for name in settings.guard_names}
"""

from guardrails_gt.config.building import (
    fingerprint,
    guard_arguments,
    judge_of,
    open_audit_log,
    open_store,
    watched_paths,
)
from guardrails_gt.config.loading import load_settings
from guardrails_gt.config.settings import Settings

__all__ = [
    "Settings",
    "fingerprint",
    "guard_arguments",
    "judge_of",
    "load_settings",
    "open_audit_log",
    "open_store",
    "watched_paths",
]
