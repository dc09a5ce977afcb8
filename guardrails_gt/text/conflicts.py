"""A claim's figures against those of its sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from guardrails_gt.text.arithmetic import Arithmetic
from guardrails_gt.text.figures import Figure, find_figures
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import NEGATION, content_words


@dataclass(frozen=True)
class Conflict:
    """Two values for one quantity, in their own words. `evidence` is from `sources[source]`."""

    said: str
    approved: str
    evidence: str
    source: int


@lru_cache(maxsize=64)
def _figures(source: str) -> list[tuple[Figure, str]]:
    return [
        (figure, source[slice(*sentence.span)])
        for sentence in split_sentences(source)
        for figure in find_figures(sentence.text)
    ]


def _unheld(
    claim: str, sources: Sequence[str], question: str | None
) -> tuple[list[Figure], Arithmetic]:
    known = [figure for text in (question or "", *sources) for figure, _ in _figures(text)]
    values = {figure.value for figure in known}
    return [f for f in find_figures(claim) if f.value not in values], Arithmetic(known)


def new_figures(claim: str, sources: Sequence[str], question: str | None) -> list[Figure]:
    """The claim's figures that nobody gave, and that are not worked out from those given."""
    figures, arithmetic = _unheld(claim, sources, question)
    return [figure for figure in figures if not arithmetic.explains(figure)]


def worked_out(claim: str, sources: Sequence[str], question: str | None) -> list[Figure]:
    """The claim's figures that nobody gave, but that one or two steps of arithmetic explain."""
    figures, arithmetic = _unheld(claim, sources, question)
    return [figure for figure in figures if arithmetic.explains(figure)]


def conflicting_figure(
    claim: str, sources: Sequence[str], question: str | None, *, context: Sequence[str] = ()
) -> Conflict | None:
    """Where the claim surely gives another value than a source for the same quantity."""
    if NEGATION.search(claim):
        return None
    words = set(content_words(claim))
    for figure in new_figures(claim, [*sources, *context], question):
        for index, source in enumerate(sources):
            for other, sentence in _figures(source):
                alike = (figure.kind, figure.unit) == (other.kind, other.unit)
                if alike and figure.kind != "number" and words <= set(content_words(sentence)):
                    return Conflict(figure.text, other.text, sentence, index)
    return None
