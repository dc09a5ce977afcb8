"""Computes the digests under which an accepted claim is remembered.

A digest covers the claim's exact letters and the references' versions and words, so any change to
either gives another digest.
"""

import hashlib
import json
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.plain import same_words
from guardrails_gt.text.segments import Segment, split_sentences
from guardrails_gt.types import Case, Span, Verdict


class ClaimKeys(NamedTuple):
    """`here` stands for a claim in this very conversation, and `anywhere` for it in any.

    `anywhere` is None where the conversation may decide whether the claim is right: if the model
    finds a contradiction, or if the customer has given a figure.
    """

    here: str
    anywhere: str | None


class CaseKeys:
    """Makes the keys for the claims of one case. What they share is computed once, on need."""

    def __init__(self, case: Case) -> None:
        self._case = case

    def of(self, statement: Segment, verdict: Verdict) -> ClaimKeys:
        span = statement.sentence_span
        claim = _digest(self._references, statement.lead, self._letters(span), statement.text)
        here = _digest(claim, self._conversation, self._letters(self._before.get(span, (0, 0))))
        stands_alone = verdict == "unsupported" and not self._customer_gave_a_figure
        return ClaimKeys(here, claim if stands_alone else None)

    def _letters(self, span: Span) -> str:
        # Case and markup are kept, since "5 MB" is not "5 Mb".
        return " ".join(self._case.response[slice(*span)].split())

    @cached_property
    def _references(self) -> str:
        return _digest(
            *sorted(_digest(r.version, r.scope, r.answer) for r in self._case.references)
        )

    @cached_property
    def _conversation(self) -> str:
        case = self._case
        turns = [(turn.role, turn.content) for turn in case.history]
        return _digest(same_words(case.question or ""), turns, list(case.context))

    @cached_property
    def _before(self) -> dict[Span, Span]:
        """This gives the sentence before each one, which a word such as "it" may refer to."""
        spans = (each.sentence_span for each in split_sentences(self._case.response))
        return {span: earlier for earlier, span in pairwise(spans)}

    @cached_property
    def _customer_gave_a_figure(self) -> bool:
        earlier = (turn.content for turn in self._case.history if turn.role == "user")
        return any(map(find_figures, (self._case.question or "", *earlier)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
