"""Exports responses with their labels, in a file that `eval` and `calibrate` read."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import TextIO

from guardrails_gt._tables import SafeWriter
from guardrails_gt.monitoring.attribution import quoted_context
from guardrails_gt.monitoring.audit.review.labels import Label
from guardrails_gt.types import Outcome, Result

# `label` comes before the guard's own verdict, so that the person can hide that.
_HEADINGS = (
    *("id", "question", "response", "reference", "context", "label"),
    *("logged_status", "logged_score", "logged_references", "logged_at", "guard"),
    *("logged_action", "logged_reasons", "metadata", "labelled_by", "label_note"),
)


class Export:
    """Writes each distinct response that has a reference, with the reference as it was then.

    A call's first attempt is written, and any other that has a label. With `actions`, only the
    calls that had one of them are.
    """

    def __init__(
        self,
        file: TextIO,
        labels: Mapping[str, Label],
        *,
        actions: Collection[str] = (),
        only_labelled: bool = False,
    ) -> None:
        self.rows = 0
        self._writer = SafeWriter(file)
        self._writer.writerow(_HEADINGS)
        self._labels = labels
        self._actions = set(actions)
        self._only_labelled = only_labelled
        self._written: set[bytes] = set()

    def write_each(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        """Write each outcome and yield it again, so that the report needs only one pass."""
        for outcome in outcomes:
            self.write(outcome)
            yield outcome

    def write(self, outcome: Outcome) -> None:
        actions = [*["retry"] * (len(outcome.attempts) - 1), outcome.action]
        if self._actions and self._actions.isdisjoint(actions):
            return
        for at, (result, action) in enumerate(zip(outcome.attempts, actions, strict=True)):
            if result.id in self._labels or (at == 0 and not self._only_labelled):
                self._write_attempt(outcome, result, action)

    def _write_attempt(self, outcome: Outcome, result: Result, action: str) -> None:
        reference = "\n\n".join(each.answer for each in result.references)
        if not result.response.strip() or not reference.strip():
            return
        texts = (result.question, result.response, reference, "\n".join(quoted_context(result)))
        label = self._labels.get(result.id)
        digest = blake2b(repr(texts).encode(), digest_size=12).digest()
        if digest in self._written and label is None:
            return
        self._written.add(digest)
        versions = ", ".join(f"{each.id} v{each.version}" for each in result.references)
        at = outcome.at.isoformat(timespec="seconds")
        logged = (result.status, result.score, versions, at, outcome.guard, action)
        metadata = json.dumps(outcome.metadata, ensure_ascii=False) if outcome.metadata else None
        value, *author = (label.label, label.by, label.note) if label else (None, None, None)
        self._writer.writerow(
            (result.id, *texts, value, *logged, "\n".join(_reasons(result)), metadata, *author)
        )
        self.rows += 1


def _reasons(result: Result) -> Iterator[str]:
    for claim in result.claims:
        if not claim.adheres:
            yield f"{claim.verdict}: “{claim.text}” {claim.reason}".rstrip()
    yield from (f"missing: “{fact}”" for fact in result.missing or ())
    if result.error:
        yield f"{result.error.kind}: {result.error.message}"
