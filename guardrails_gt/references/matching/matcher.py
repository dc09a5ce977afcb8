"""Chooses the references for a question, with the help of the response and the earlier turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from guardrails_gt.references.matching.entries import IndexEntry, unit
from guardrails_gt.references.matching.index import SHORTLIST, Index
from guardrails_gt.references.matching.questions import (
    has_a_topic,
    is_follow_up,
    is_very_short,
    topics_of,
)
from guardrails_gt.references.matching.signals import Comparison, EmbeddedText
from guardrails_gt.references.validation import question_key
from guardrails_gt.text.language import language_of, reads_as_english
from guardrails_gt.types import Match, Reference, Turn

_TURNS_BACK = 3
# How much a follow-up favours the earlier reference and those like it, on the scale of the scores.
_FOLLOW_UP_BONUS = 7.0
# A response this near an answer is about it, whatever was asked.
_RESPONSE_NEAR, _RESPONSE_SAME = 0.55, 0.75
# At these log-odds hardly any question is one that its nearest reference doesn't cover.
_BEYOND_DOUBT = 2.5
# References in two languages that are this near give the same answer.
_TRANSLATION = 0.8


class Found(NamedTuple):
    """A match. `question_fits` says that the question fits too well to be on another topic."""

    match: Match
    question_fits: bool


@dataclass(frozen=True)
class Candidate:
    """The reference at position `at` of a comparison. `fit` is the log-odds that it is right."""

    comparison: Comparison
    at: int
    fit: float

    @property
    def entry(self) -> IndexEntry:
        return self.comparison.entries[self.at]

    @property
    def confident(self) -> bool:
        return bool(self.fit >= self.comparison.weights["confident"][self.comparison.kind])

    @property
    def plausible(self) -> bool:
        question_near = self.comparison.similarity(self.at) >= self.comparison.weights["plausible"]
        response_near = self.comparison.response_similarity(self.at) >= _RESPONSE_NEAR
        return self.confident or question_near or response_near


class Matcher:
    """Searches the references that one scope may see."""

    def __init__(self, index: Index, scope: str | None) -> None:
        self._index = index
        self._scope = scope

    def embedded(self, text: str, *, in_pieces: bool = True) -> EmbeddedText:
        return EmbeddedText.of(text, self._index.multilingual, in_pieces=in_pieces)

    def match(self, question: str, response: str, history: Sequence[Turn]) -> Found | None:
        """Return the references for each topic of the question, or `None` if nothing fits."""
        embedded = self.embedded(response, in_pieces=False) if response.strip() else None
        best = self._in_conversation(question, embedded, history, _TURNS_BACK)
        if not (best and best.confident) and embedded and not self._can_be_matched(question):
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
        """Return the best references with their similarities, however poorly they fit."""
        comparison = self.compare(self.embedded(question), None, max(count, SHORTLIST))
        if comparison is None:
            return []
        order = map(int, (-comparison.scores()).argsort(kind="stable")[:count])
        return [(comparison.entries[at].reference, comparison.similarity(at)) for at in order]

    def compare(
        self, question: EmbeddedText, response: EmbeddedText | None, count: int = SHORTLIST
    ) -> Comparison | None:
        """Compare the question with its shortlist. Returns `None` if the shortlist is empty."""
        query = unit(question.vectors.sum(0)) + (response.vectors[0] * 0.7 if response else 0)
        words = question.words | response.words if response else question.words
        entries = self._index.shortlist(query, words, self._scope, count)
        return Comparison(entries, question, response) if entries else None

    def best(self, question: str, response: EmbeddedText | None) -> Candidate | None:
        """Return the best reference for this question, without regard to earlier turns."""
        if not any(map(str.isalnum, question)):
            return None
        comparison = self.compare(self.embedded(question), response)
        if comparison is None:
            return None
        key = question_key(question)
        for at, entry in enumerate(comparison.entries):
            if key in map(question_key, entry.reference.questions):
                return Candidate(comparison, at, float("inf"))
        at = _in_own_language(comparison, comparison.best())
        fit = (
            max(comparison.fit(at), _BEYOND_DOUBT)
            if comparison.rephrases(at)
            else comparison.fit(at)
        )
        if response and fit < _BEYOND_DOUBT:
            # A response that strays far must not weaken the match of a clear question.
            alone = Comparison(comparison.entries, comparison.question, None).fit(at)
            fit = alone if alone >= _BEYOND_DOUBT else fit
        return Candidate(comparison, at, fit)

    def _can_be_matched(self, question: str) -> bool:
        if self._index.multilingual:
            return has_a_topic(question) and not is_very_short(question)
        return has_a_topic(question) and reads_as_english(question)

    def _several_topics(self, question: str) -> list[str]:
        topics = topics_of(question)
        # "How much is Pro? Does it include backups?" has one topic.
        own = topics[:1] + [topic for topic in topics[1:] if not _refers_back(topic)]
        return own if len(own) > 1 else []

    def _by_response(self, response: str) -> Candidate | None:
        """Search by the response alone. It is confident only if it nearly repeats an answer."""
        found = self.best(response, self.embedded(response, in_pieces=False))
        if found is None or found.comparison.response_similarity(found.at) >= _RESPONSE_SAME:
            return found
        below = found.comparison.weights["confident"]["both"] - 1e-6
        return Candidate(found.comparison, found.at, min(found.fit - 2, below))

    def _in_conversation(
        self, question: str, response: EmbeddedText | None, history: Sequence[Turn], turns_back: int
    ) -> Candidate | None:
        """Return the best reference. An unclear question takes its topic from earlier turns."""
        alone = self.best(question, response)
        asked = [at for at, turn in enumerate(history) if turn.role == "user"]
        if alone is None or not asked or not turns_back or alone.fit == float("inf"):
            return alone
        follows = is_follow_up(question) or not has_a_topic(question)
        follows |= self._index.multilingual and is_very_short(question)
        if alone.confident and not follows and not _is_ambiguous(alone):
            return alone
        last, *answers = history[asked[-1] :]
        answer = self.embedded(answers[-1].content, in_pieces=False) if answers else None
        earlier = self._in_conversation(last.content, answer, history[: asked[-1]], turns_back - 1)
        if earlier is None or not earlier.plausible:
            return alone
        return self._follow_up(alone, earlier, follows)

    def _follow_up(self, alone: Candidate, earlier: Candidate, follows: bool) -> Candidate:
        """Choose again, with a bonus for the earlier turn's reference and those like it."""
        question, response = alone.comparison.question, alone.comparison.response
        both = self.embedded(f"{earlier.entry.reference.questions[0]} {question.text}")
        joined = self.compare(both, response)
        if joined is None:
            return alone
        entries = list(dict.fromkeys([earlier.entry, alone.entry, *joined.entries]))
        own = Comparison(entries, question, response)
        weight = _FOLLOW_UP_BONUS if follows else _FOLLOW_UP_BONUS / 3
        bonus = own.similarities_to(earlier.entry) * weight
        at = own.best(bonus) if has_a_topic(question.text) else 0
        # "And for Business?" leaves the earlier reference for the look-alike that it names.
        named = [other for other in own.look_alikes(0) if own.question_names(other, not_in=0)]
        if at == 0 and named and not any(own.question_names(0, not_in=other) for other in named):
            at = max(named, key=lambda other: float(own.scores()[other]))
        fit = own.fit(at)
        if at == 0 or at in own.look_alikes(0) or entries[at].words & question.words:
            # A follow-up inherits the earlier turn's confidence, or half of it on a new topic.
            new_topic = has_a_topic(question.text) and not question.words & entries[at].words
            inherited = min(earlier.fit, Comparison(entries, both, response).fit(at))
            if follows:
                fit = max(fit, (fit + inherited) / 2 if new_topic else inherited)
        if alone.confident and alone.entry is entries[at]:
            return alone
        return Candidate(own, at, fit)


def _in_own_language(comparison: Comparison, at: int) -> int:
    """Return the best reference, or its counterpart in the language of the question."""
    entries, language = comparison.entries, language_of(comparison.question.text)
    if language is None or entries[at].language in (language, None):
        return at
    alike = comparison.similarities_to(entries[at]) >= _TRANSLATION
    own = [n for n, entry in enumerate(entries) if alike[n] and entry.language == language]
    return max(own, key=lambda n: float(comparison.scores()[n]), default=at)


def _refers_back(topic: str) -> bool:
    return any(word in ("it", "that", "they", "them") for word in topic.lower().split()[:4])


def _is_ambiguous(found: Candidate) -> bool:
    """Return whether the reference has a look-alike that the question doesn't rule out."""
    comparison, at = found.comparison, found.at
    return not all(comparison.question_names(at, not_in=o) for o in comparison.look_alikes(at))


def _also_named(found: Candidate) -> list[IndexEntry]:
    """Return the look-alikes that the question names too, as in "How much are Pro and Max?"."""
    comparison, at = found.comparison, found.at
    words = comparison.question.text.lower().replace(".", " ").split()
    if {"and", "or", "vs", "versus", "than", "both"}.isdisjoint(words):
        return []
    mine = found.entry.asked_words
    return [
        comparison.entries[other]
        for other in comparison.look_alikes(at)
        if comparison.question_names(at, not_in=other)
        and (apart := comparison.entries[other].asked_words - mine)
        and len(apart & comparison.question.words) * 2 > len(apart)
    ]
