"""Supports a response that repeats a reference, which needs no model."""

from collections.abc import Iterator, Sequence

from guardrails_gt.text.plain import same_words
from guardrails_gt.text.segments import Segment, split_segments, split_sentences
from guardrails_gt.types import Case, Claim

# A text this short is a term, a figure or a bare answer, not a statement that stands alone.
TERM_WORDS = 4


def verbatim_claims(case: Case) -> Iterator[Claim]:
    """Yield supported claims if the response copies a reference, or its first sentences."""
    words = same_words(case.response)
    for reference in case.references:
        approved = same_words(reference.answer)
        if not approved.startswith(words):
            continue
        said, own = split_sentences(case.response), split_sentences(reference.answer)
        begins_it = _normalised(said) == _normalised(own[: len(said)])
        if approved == words or (begins_it and len(words.split()) > TERM_WORDS + 1):
            places = {a.span: b.span for a, b in zip(said, own, strict=False) if begins_it}
            for statement in split_segments(case.response):
                place = places.get(statement.sentence_span, (0, len(reference.answer)))
                yield Claim(
                    text=statement.text,
                    span=statement.span,
                    verdict="supported",
                    confidence="certain",
                    reason="It repeats the reference.",
                    evidence=reference.answer[slice(*place)],
                    source=reference.id,
                )
            return


def _normalised(sentences: Sequence[Segment]) -> list[str]:
    return [same_words(sentence.text) for sentence in sentences]
