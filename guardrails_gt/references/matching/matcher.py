"""From a question, with its response and the earlier turns, to a `Match`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from guardrails_gt.references.matching.entries import Entry, unit
from guardrails_gt.references.matching.index import SHORTLIST, Index
from guardrails_gt.references.matching.questions import has_a_topic, leans_back, topics_of
from guardrails_gt.references.matching.signals import Comparison, Wording, weights
from guardrails_gt.references.validation import question_key
from guardrails_gt.text.language import reads_as_english
from guardrails_gt.types import Match, Reference, Turn

_TURNS_BACK = 3
# How much a follow-up favours the earlier reference and those like it, on the scale of the scores.
_PULL = 7.0
# A response this near an answer is about it, whatever was asked.
_ECHOES, _REPEATS = 0.55, 0.75
# At these log-odds hardly any question is one that its nearest reference doesn't cover.
_BEYOND_DOUBT = 2.5


class Found(NamedTuple):
    match: Match
    beyond_doubt: bool


@dataclass(frozen=True)
class Candidate:
    comparison: Comparison
    at: int
    fit: float

    @property
    def entry(self) -> Entry:
        return self.comparison.entries[self.at]

    @property
    def confident(self) -> bool:
        return bool(self.fit >= weights()["confident"][self.comparison.kind])

    @property
    def plausible(self) -> bool:
        near = self.comparison.similarity(self.at) >= weights()["plausible"]
        return self.confident or near or self.comparison.echo(self.at) >= _ECHOES


class Matcher:
    """Searches what one scope may see."""

    def __init__(self, index: Index, scope: str | None) -> None:
        self._index = index
        self._scope = scope

    def match(self, question: str, response: str, history: Sequence[Turn]) -> Found | None:
        reply = Wording.of(response, in_pieces=False) if response.strip() else None
        best = self._in_conversation(question, reply, history, _TURNS_BACK)
        if not (best and best.confident) and reply and not _says_enough(question):
            by_response = self._by_response(response)
            best = by_response if by_response and by_response.plausible else best
        if best is None:
            return None
        topics = [self.best(topic, None) for topic in self._several_topics(question)]
        sure = [topic for topic in topics if topic and topic.confident]
        if not best.plausible and not sure:
            return None
        found = [best, *sure] if best.confident or not sure else sure
        entries = [each.entry for each in found] + _also_named(found[0])
        match = Match(
            references=tuple(dict.fromkeys(entry.reference for entry in entries)),
            similarity=found[0].comparison.similarity(found[0].at),
            confident=found[0].confident,
            complete=len(sure) == len(topics),
        )
        return Found(match, found[0].fit >= _BEYOND_DOUBT)

    def nearest(self, question: str, count: int) -> list[tuple[Reference, float]]:
        """The best references with their similarities, however poorly they fit."""
        comparison = self.compare(Wording.of(question), None, max(count, SHORTLIST))
        if comparison is None:
            return []
        order = map(int, (-comparison.scores()).argsort(kind="stable")[:count])
        return [(comparison.entries[at].reference, comparison.similarity(at)) for at in order]

    def compare(
        self, question: Wording, reply: Wording | None, count: int = SHORTLIST
    ) -> Comparison | None:
        towards = unit(question.vectors.sum(0)) + (reply.vectors[0] * 0.7 if reply else 0)
        entries = self._index.shortlist(towards, self._scope, count)
        return Comparison(entries, question, reply) if entries else None

    def best(self, question: str, reply: Wording | None) -> Candidate | None:
        if not any(map(str.isalnum, question)):
            return None
        comparison = self.compare(Wording.of(question), reply)
        if comparison is None:
            return None
        key = question_key(question)
        for at, entry in enumerate(comparison.entries):
            if key in map(question_key, entry.reference.questions):
                return Candidate(comparison, at, float("inf"))
        at = comparison.best()
        fit = (
            max(comparison.fit(at), _BEYOND_DOUBT)
            if comparison.rephrases(at)
            else comparison.fit(at)
        )
        if reply and fit < _BEYOND_DOUBT:
            # A reply can't escape a plain question's reference by straying far from it.
            alone = Comparison(comparison.entries, comparison.question, None).fit(at)
            fit = alone if alone >= _BEYOND_DOUBT else fit
        return Candidate(comparison, at, fit)

    def _several_topics(self, question: str) -> list[str]:
        topics = topics_of(question)
        # "How much is Pro? Does it include backups?" has one topic.
        own = topics[:1] + [topic for topic in topics[1:] if not _about_the_same(topic)]
        return own if len(own) > 1 else []

    def _by_response(self, response: str) -> Candidate | None:
        """Any reply on a reference's topic fits it somewhat, so confidence takes a close one."""
        found = self.best(response, Wording.of(response, in_pieces=False))
        if found is None or found.comparison.echo(found.at) >= _REPEATS:
            return found
        below = weights()["confident"]["both"] - 1e-6
        return Candidate(found.comparison, found.at, min(found.fit - 2, below))

    def _in_conversation(
        self, question: str, reply: Wording | None, history: Sequence[Turn], turns_back: int
    ) -> Candidate | None:
        alone = self.best(question, reply)
        asked = [at for at, turn in enumerate(history) if turn.role == "user"]
        if alone is None or not asked or not turns_back or alone.fit == float("inf"):
            return alone
        follows = leans_back(question) or not has_a_topic(question)
        if alone.confident and not follows and not _could_be_either(alone):
            return alone
        last, *answers = history[asked[-1] :]
        answer = Wording.of(answers[-1].content, in_pieces=False) if answers else None
        earlier = self._in_conversation(last.content, answer, history[: asked[-1]], turns_back - 1)
        if earlier is None or not earlier.plausible:
            return alone
        return self._follow_up(alone, earlier, follows)

    def _follow_up(self, alone: Candidate, earlier: Candidate, follows: bool) -> Candidate:
        question, reply = alone.comparison.question, alone.comparison.response
        both = Wording.of(f"{earlier.entry.reference.questions[0]} {question.text}")
        joined = self.compare(both, reply)
        if joined is None:
            return alone
        entries = list(dict.fromkeys([earlier.entry, alone.entry, *joined.entries]))
        own = Comparison(entries, question, reply)
        pull = own.kinship(earlier.entry) * (_PULL if follows else _PULL / 3)
        at = own.best(pull) if has_a_topic(question.text) else 0
        # "And for Business?" leaves the earlier reference for the look-alike that it names.
        named = [other for other in own.look_alikes(0) if own.names(other, not_in=0)]
        if at == 0 and named and not any(own.names(0, not_in=other) for other in named):
            at = max(named, key=lambda other: float(own.scores()[other]))
        fit = own.fit(at)
        if at == 0 or at in own.look_alikes(0) or entries[at].words & question.words:
            # The earlier turn vouches for the match as far as this one adds nothing foreign.
            foreign = has_a_topic(question.text) and not question.words & entries[at].words
            vouched = min(earlier.fit, Comparison(entries, both, reply).fit(at))
            if follows:
                fit = max(fit, (fit + vouched) / 2 if foreign else vouched)
        if alone.confident and alone.entry is entries[at]:
            return alone
        return Candidate(own, at, fit)


def _says_enough(question: str) -> bool:
    return has_a_topic(question) and reads_as_english(question)


def _about_the_same(topic: str) -> bool:
    return any(word in ("it", "that", "they", "them") for word in topic.lower().split()[:4])


def _could_be_either(found: Candidate) -> bool:
    """Whether it has a look-alike that the question doesn't rule out."""
    comparison = found.comparison
    return any(not comparison.names(found.at, not_in=o) for o in comparison.look_alikes(found.at))


def _also_named(found: Candidate) -> list[Entry]:
    """The look-alikes of "How much are Pro and Business?"."""
    comparison, at = found.comparison, found.at
    words = comparison.question.text.lower().replace(".", " ").split()
    if {"and", "or", "vs", "versus", "than", "both"}.isdisjoint(words):
        return []
    mine = found.entry.asked_words
    return [
        comparison.entries[other]
        for other in comparison.look_alikes(at)
        if comparison.names(at, not_in=other)
        and (apart := comparison.entries[other].asked_words - mine)
        and len(apart & comparison.question.words) * 2 > len(apart)
    ]
