"""Pairs sentences of one answer with another answer of the same business, as lint reads them.

Most other data pairs a response with its own reference. From that alone, a judge learns that any
figure which differs is a contradiction, even the price of another plan.
"""

from collections.abc import Iterator, Sequence
from random import Random

from guardrails_gt.curation.statements import under_question
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import content_words
from guardrails_gt.types import Reference
from training.marks import Business, Drift, Reply, Version

_EXCERPT_SENTENCES = 4


def asides(business: Business, random: Random) -> Iterator[tuple[Reply, Version]]:
    """Yield both versions of each aside of data/neighbours, among sentences of its answer."""
    by_id = {each.id: each for each in business.references}
    for aside in business.replies:
        (own,), other = aside.references, by_id[aside.kind]
        for version in (aside.right, *aside.wrongs()):
            around = _nearest(own, other.answer, random.choice((0, 1, 2, 2, 3)))
            at = random.randint(min(1, len(around)), len(around))
            opening = "".join(f"{each} " for each in around[:at])
            text = " ".join([opening + version.text, *around[at:]])
            start, end = len(opening), len(opening + version.text)
            drifts = [Drift((start + a, start + b), False) for (a, b), _ in version.drifts]
            is_labelled = drifts or aside.question == "same"
            compatible = [(0, start), (end, len(text))] if is_labelled else [(0, len(text))]
            reply = _against(other, version.text, own.questions[0], text)
            yield reply, Version(text, [], drifts, compatible)


def misplaced_asides(business: Business, random: Random) -> Iterator[tuple[Reply, Version]]:
    """Yield wrong asides against answers that they have little to do with.

    Without these, the judge learns to know a contradiction by its style.
    """
    for aside in random.sample(business.replies, len(business.replies) // 2):
        (own,), text = aside.references, next(aside.wrongs()).text
        others = [each for each in business.references if each.id not in (own.id, aside.kind)]
        # The most alike may well contradict it too.
        other = random.choice(sorted(others, key=lambda each: -_likeness(text, each.answer))[2:])
        text = " ".join([*_nearest(own, other.answer, random.choice((0, 1, 2))), text])
        reply = _against(other, text, own.questions[0], text)
        yield reply, Version(text, [], [], compatible=[(0, len(text))])


def look_alikes(business: Business) -> Iterator[tuple[Reply, Version]]:
    """Yield, for each answer, the two sentences that are most like another answer's."""
    for own in business.references:
        if others := [each for each in business.references if each is not own]:
            other = max(others, key=lambda each: _likeness(own.answer, each.answer))
            text = " ".join(_nearest(own, other.answer, 2))
            reply = _against(other, text, own.questions[0], text)
            yield reply, Version(text, [], [], compatible=[(0, len(text))])


def _against(other: Reference, near: str, question: str, text: str) -> Reply:
    whole = len(other.answer.split()) < 90
    excerpt = other.answer if whole else " ".join(_nearest(other, near, _EXCERPT_SENTENCES))
    source = Reference(answer=under_question(other.questions[0], excerpt))
    return Reply("neighbour", question, text, (source,))


def _nearest(reference: Reference, near: str, most: int) -> Sequence[str]:
    """Return, in their order, the answer's sentences that are most like the text `near`."""
    sentences = (each.text for each in split_sentences(reference.answer))
    texts = [text for text in sentences if text.endswith((".", "。"))]
    best = sorted(texts, key=lambda text: -_likeness(text, near))[:most]
    return sorted(best, key=texts.index)


def _likeness(one: str, other: str) -> float:
    mine, theirs = set(content_words(one)), set(content_words(other))
    return len(mine & theirs) / (len(mine | theirs) + 1)
