"""Whether a claim's evidence is in the source that it names."""

import re
from collections import defaultdict
from itertools import pairwise

from guardrails_gt.text.plain import Passage, same_words
from guardrails_gt.text.segments import split_segments, split_sentences
from guardrails_gt.types import Case, Claim, Span

CONTEXT = "context"

_OMISSION = re.compile(r"\[?(?:\.{3}|…)\]?")


class Sources:
    """The references and the context of a case, each read once and only if it is quoted."""

    def __init__(self, case: Case) -> None:
        self._sources: dict[str, list[_Source]] = defaultdict(list)
        for reference in case.references:
            self._sources[reference.id].append(_Source(reference.answer))
        for passage in case.context:
            self._sources[CONTEXT].append(_Source(passage))

    def checked(self, claim: Claim) -> Claim:
        """The claim with its source's own words as evidence, or without the support it lacks."""
        if claim.source is not None and claim.source not in self._sources:
            return _unfounded(claim, "The judge named a source that it was not given.")
        if not claim.evidence or claim.evidence.isspace():
            return claim.model_copy(update={"evidence": None})
        for name in self._sources if claim.source is None else [claim.source]:
            for source in self._sources[name]:
                if words := source.own_words(claim.evidence):
                    return claim.model_copy(update={"evidence": words, "source": name})
        where = "context" if claim.source == CONTEXT else "reference"
        return _unfounded(claim, f"The evidence that the judge quoted is not in the {where}.")


def _unfounded(claim: Claim, reason: str) -> Claim:
    update: dict[str, str | None] = {"evidence": None, "source": None}
    if claim.adheres:
        update |= {"verdict": "unsupported", "confidence": "high", "reason": reason}
    return claim.model_copy(update=update)


class _Source:
    def __init__(self, text: str) -> None:
        self._text = text
        self._passage: Passage | None = None
        self._segments: dict[str, Span] | None = None

    def own_words(self, quote: str) -> str | None:
        """The words that `quote` stands for. It may leave some out, but add or change none."""
        if span := self._find(quote):
            return self._text[slice(*span)]
        pieces = [s.text for part in _OMISSION.split(quote) for s in split_sentences(part)]
        spans = [span for piece in pieces if (span := self._find(piece))]
        if not spans or len(spans) < len(pieces):
            return None
        words = self._text[slice(*spans[0])]
        for (_, last_end), (start, end) in pairwise(spans):
            between = self._text[last_end:start]
            adjacent = last_end <= start and not any(map(str.isalnum, between))
            words += (between if adjacent else " … ") + self._text[start:end]
        return words

    def _find(self, quote: str) -> Span | None:
        if quote.strip() == self._text.strip():
            return self._text.index(quote.strip()), len(self._text.rstrip())
        self._passage = self._passage or Passage(self._text)
        if span := self._passage.locate(quote):
            return span
        # A table row is quoted with its column headings, and a clause with the subject it borrows.
        if self._segments is None:
            self._segments = {same_words(s.text): s.span for s in split_segments(self._text)}
        return self._segments.get(same_words(quote))
