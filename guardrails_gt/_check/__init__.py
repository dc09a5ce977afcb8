"""One check: find the references, judge, verify, score."""

from guardrails_gt._check.checker import Checker
from guardrails_gt._check.request import MAX_CHARACTERS, Basis, Request

__all__ = ["MAX_CHARACTERS", "Basis", "Checker", "Request"]
