"""Converts an outcome to a database row, and back.

Each stored field is named here, so a field that a type gains later can't slip past redaction.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import uuid4

from guardrails_gt._pipeline import MAX_CHARACTERS
from guardrails_gt.monitoring.audit.redaction import Redact, Redaction
from guardrails_gt.types import Claim, Match, Outcome, Reference, Result

Row = dict[str, Any]

_MAX_DEPTH = 12
_SAME_AS_THE_RESPONSE = True
# PostgreSQL refuses the first, and UTF-8 has no form for the others.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def build_row(outcome: Outcome, redact: Redact) -> Row:
    """Return the outcome as a redacted row. Raises whatever `redact` raises."""
    redaction = Redaction(redact, _original_texts(outcome))
    first = outcome.attempts[0]
    attempts = [_attempt(result, redaction) for result in outcome.attempts]
    attempts[-1]["outcome"] = _delivery(outcome, redaction)
    return {
        "id": uuid4().hex,
        "at": outcome.at,
        "guard": _storable(outcome.guard),
        "action": outcome.action,
        "check_id": _storable(outcome.result.id),
        "first_status": first.status,
        "first_score": first.score,
        "metadata": _storable(outcome.metadata),
        "attempts": _storable(attempts),
    }


def read_row(row: Row) -> Outcome:
    for attempt in row["attempts"]:
        if match := attempt["match"]:
            match["references"] = attempt["references"][: match.pop("count", None)]
    last = row["attempts"][-1]
    delivery = last.get("outcome", {})
    if delivery.get("text") is _SAME_AS_THE_RESPONSE:
        delivery["text"] = last["response"]
    return Outcome.model_validate({**row, **delivery})


def _delivery(outcome: Outcome, redaction: Redaction) -> Row:
    """Return what became of the last attempt. It is optional: older rows don't have it."""
    text, feedback = outcome.text, outcome.feedback
    same = text == outcome.result.response
    return {
        "text": _SAME_AS_THE_RESPONSE if same else text and redaction.redact_quoting(text),
        "removed": [redaction.redact_quoting(part) for part in outcome.removed],
        "feedback": feedback and redaction.redact_quoting(feedback),
    }


def _original_texts(outcome: Outcome) -> Iterator[str]:
    for result in outcome.attempts:
        yield from (result.question or "", result.response)
        yield from (claim.evidence or "" for claim in result.claims if claim.source == "context")


def _attempt(result: Result, redaction: Redaction) -> Row:
    response = redaction.redact(result.response)
    error = result.error
    return {
        "id": result.id,
        "question": result.question and redaction.redact(result.question),
        "response": response,
        "status": result.status,
        "score": result.score,
        "threshold": result.threshold,
        "claims": [_claim(each, redaction, response == result.response) for each in result.claims],
        "missing": result.missing and [redaction.redact(fact) for fact in result.missing],
        "correctness": result.correctness and result.correctness.model_dump(),
        "references": [_reference(each, redaction) for each in result.references],
        "match": result.match and _match(result.match),
        "judge": result.judge,
        "error": error and {"kind": error.kind, "message": redaction.redact_quoting(error.message)},
        "usage": result.usage.model_dump(),
        "against_context": result.against_context,
    }


def _claim(claim: Claim, redaction: Redaction, keep_span: bool) -> Row:
    return {
        "text": redaction.redact_quoting(claim.text),
        "span": claim.span if keep_span else None,
        "verdict": claim.verdict,
        "confidence": claim.confidence,
        "reason": redaction.redact_quoting(claim.reason),
        "evidence": claim.evidence and redaction.redact_quoting(claim.evidence),
        "source": claim.source,
        "chunk": claim.chunk,
        "chunk_name": claim.chunk_name and redaction.redact_quoting(claim.chunk_name),
    }


def _match(match: Match) -> dict[str, Any]:
    # The matched references come first in a result's, before those that a second look found.
    count = len(match.references)
    return {**match.model_dump(include={"similarity", "confident", "complete"}), "count": count}


def _reference(reference: Reference, redaction: Redaction) -> Row:
    # Redacted too, since an app may write a reference for one customer.
    return {
        "id": reference.id,
        "version": reference.version,
        "scope": reference.scope,
        "answer": redaction.redact(reference.answer),
        "must_include": [redaction.redact(fact) for fact in reference.must_include],
        "equivalence": reference.equivalence,
    }


def _storable(value: object, within: tuple[int, ...] = ()) -> object:
    """Return the value as JSON that both databases take. A UUID or the like becomes text."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value[:MAX_CHARACTERS])
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _storable(str(value))
    if id(value) in within or len(within) == _MAX_DEPTH:
        return "..."
    within = (*within, id(value))
    if isinstance(value, Mapping):
        return {_storable(str(key)): _storable(each, within) for key, each in value.items()}
    return [_storable(each, within) for each in value]
