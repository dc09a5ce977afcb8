"""The values that pass between the layers. All are immutable."""

from guardrails_gt.types.claim import Claim, Confidence, Span, Verdict
from guardrails_gt.types.history import Turn, read_history
from guardrails_gt.types.judging import Case, Judgement
from guardrails_gt.types.reference import Equivalence, Match, Reference, ReferenceStatus
from guardrails_gt.types.result import (
    Action,
    Correctness,
    Failure,
    FinalAction,
    Outcome,
    Result,
    Status,
    Usage,
)

__all__ = [
    "Action",
    "Case",
    "Claim",
    "Confidence",
    "Correctness",
    "Equivalence",
    "Failure",
    "FinalAction",
    "Judgement",
    "Match",
    "Outcome",
    "Reference",
    "ReferenceStatus",
    "Result",
    "Span",
    "Status",
    "Turn",
    "Usage",
    "Verdict",
    "read_history",
]
