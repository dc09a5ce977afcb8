"""Says the library's statuses and actions in the words of people who don't program."""

import re

from markupsafe import Markup

from guardrails_gt._pages import Tone, badge
from guardrails_gt.monitoring.attribution import lacks_reference
from guardrails_gt.monitoring.audit.review.entries import was_flagged
from guardrails_gt.references.provenance import is_removed
from guardrails_gt.types import Claim, Outcome, Reference, Result

DONE = {
    "adherent": "Marked as right.",
    "drifted": "Marked as wrong.",
    "saved": "Saved as a draft. Nothing changes for customers until it is approved.",
    "unchanged": "There was no change to save.",
    "approved": "Approved. The guard follows within a few seconds.",
    "approved_some": "Approved, except for generated drafts that their passage doesn't bear out.",
    "discarded": "The draft is discarded. It stays in the history.",
    "restored": "That version is live again.",
    "retired": "Retired. Replies are no longer checked against it.",
    "dismissed": "Dismissed. You can find it under Handled.",
    "reopened": "The gap is open again.",
}
LABELS: dict[str, tuple[str, Tone]] = {
    "adherent": ("Marked right", "good"),
    "drifted": ("Marked wrong", "bad"),
}
VERDICTS: dict[str, tuple[str, Tone]] = {
    "supported": ("Backed up", "good"),
    "contradicted": ("Contradicted", "bad"),
    "unsupported": ("Not backed up", "warn"),
}
FINDINGS = {
    "contradiction": "Two answers disagree",
    "self_contradiction": "An answer disagrees with itself",
    "duplicate_question": "One question has two answers",
    "must_include": "A required fact is not in the answer",
    "placeholder": "Text is left to fill in",
    "expired": "Expired",
    "expiring": "Expires soon",
    "not_judged": "Could not be checked",
}
WOULD = {
    "allow": "The customer would get this reply.",
    "flag": "The customer would get this reply, and it would be flagged for review.",
    "retry": "The chatbot would be told what is wrong, and asked again.",
    "trim": "The wrong parts would be cut out, or else the reply would be replaced.",
    "replace": "The customer would get another text in its place.",
    "block": "The reply would be blocked.",
}
_STATUSES: dict[str, tuple[str, Tone]] = {
    "adherent": ("Matches the answer", "good"),
    "drifted": ("Drifted", "bad"),
    "abstained": ("Gave no answer", "muted"),
    "no_reference": ("No answer covers it", "info"),
    "error": ("Could not be checked", "warn"),
}
_OWN_WORDS = {"response": "reply", "reference": "answer"}
_SUBJECT = re.compile(r"(^The |; the )(response|reference)\b")
_STOPS = {"block": "Blocked", "replace": "Replaced", "trim": "Trimmed"}
_VERSIONS: dict[str, tuple[str, Tone]] = {
    "draft": ("Draft", "warn"),
    "approved": ("Live", "good"),
    "superseded": ("Earlier", "muted"),
    "retired": ("Retired", "muted"),
}


def reason(claim: Claim) -> str:
    """Return the judge's reason in the console's words, or "" if it only quotes the two texts."""
    if claim.evidence and claim.reason.startswith(f'The response says "{claim.text}"; '):
        return ""
    return _SUBJECT.sub(lambda found: found[1] + _OWN_WORDS[found[2]], claim.reason)


def status(result: Result) -> Markup:
    if result.passed and result.against_context:
        return badge("Matches the app's sources", tone="good")
    is_gap = lacks_reference(result) and not result.against_context
    words, tone = _STATUSES["no_reference" if is_gap else result.status]
    return badge(words, tone=tone)


def action(outcome: Outcome) -> Markup:
    if outcome.action in _STOPS:
        return badge(_STOPS[outcome.action], tone="bad")
    if len(outcome.attempts) > 1:
        return badge("Retried", tone="info")
    if was_flagged(outcome):
        return badge("Flagged", tone="warn")
    return badge("Passed", tone="good") if outcome.result.passed else badge("Sent", tone="muted")


def delivered(outcome: Outcome) -> str:
    """Return what the customer got, or say why that is not known."""
    if outcome.action == "block":
        return "The reply was not sent."
    as_written = outcome.action in ("allow", "flag")
    return (outcome.result.response if as_written else outcome.text) or "No text was kept"


def version(reference: Reference) -> Markup:
    if reference.status == "draft" and is_removed(reference):
        return badge("Proposed to retire", tone="warn")
    if reference.status == "approved" and not reference.in_force:
        return badge("Expired", tone="bad")
    words, tone = _VERSIONS[reference.status]
    return badge(words, tone=tone)
