"""Computes the report's figures in one pass over the outcomes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from guardrails_gt.monitoring.attribution import lacks_reference, status_by_reference
from guardrails_gt.monitoring.grouping import (
    SAME_TOPIC,
    BoundedCounter,
    Occurrences,
    clip,
    group_alike,
)
from guardrails_gt.monitoring.report.patterns import Kind, Pattern, Patterns
from guardrails_gt.monitoring.report.rates import MetadataBreakdown, Period, Rate, Slice, Timeline
from guardrails_gt.types import FinalAction, Outcome, Status

MOST_ROWS = 100

_EXAMPLES = 3


@dataclass(frozen=True)
class ReferenceRate(Rate):
    """The drift of one reference. `doubtful` counts the drifts on a weak match."""

    reference: str
    versions: list[int]
    doubtful: int


@dataclass
class Topic(Occurrences):
    """A group of similar questions that have no reference. `question` is the most common one."""

    question: str
    other_wordings: list[str]


@dataclass(frozen=True)
class Retries:
    """Counts retried calls. `mended_by_retry[0]` counts those that their first retry mended."""

    retried: int
    mended: int
    mended_by_retry: list[int]


@dataclass(frozen=True)
class Errors:
    kind: str
    count: int
    latest_message: str


@dataclass(frozen=True)
class Report(Rate):
    """The figures of an audit log. All but `actions` and `retries` are about first attempts.

    Lists hold their first 100 rows. `complete` is false if there were too many wordings to group
    them all. The counts of patterns and topics are then lower bounds.
    """

    start: datetime | None
    end: datetime | None
    guards: list[str]
    actions: dict[FinalAction, int]
    timeline: list[Period]
    by_metadata: dict[str, list[Slice]]
    references: list[ReferenceRate]
    patterns: list[Pattern]
    kinds: dict[Kind, int]
    unanswered: list[Topic]
    retries: Retries
    errors: list[Errors]
    complete: bool


def summarise(
    outcomes: Iterable[Outcome], *, by: Sequence[str] = (), reference: str | None = None
) -> Report:
    """Return the report for outcomes that come oldest first.

    `by` names the metadata keys to compare. With `reference`, other references are left out.
    """
    totals = _Totals(by, reference)
    for outcome in outcomes:
        totals.add(outcome)
    return totals.report()


class _Totals:
    def __init__(self, by: Sequence[str], reference: str | None) -> None:
        self._only_reference = reference
        self._start: datetime | None = None
        self._end: datetime | None = None
        self._guards: set[str] = set()
        self._statuses: Counter[Status] = Counter()
        self._actions: Counter[FinalAction] = Counter()
        self._timeline = Timeline()
        self._breakdown = MetadataBreakdown(by)
        self._references: dict[str, Counter[Status]] = defaultdict(Counter)
        self._versions: dict[str, set[int]] = defaultdict(set)
        self._doubtful: Counter[str] = Counter()
        self._patterns = Patterns()
        self._questions: BoundedCounter[str] = BoundedCounter()
        self._retried = 0
        self._mended_by: Counter[int] = Counter()
        self._errors: Counter[str] = Counter()
        self._messages: dict[str, str] = {}

    def add(self, outcome: Outcome) -> None:
        first, at = outcome.attempts[0], outcome.at
        statuses = status_by_reference(first)
        status = statuses.get(self._only_reference or "", first.status)
        self._start, self._end = self._start or at, at
        self._guards.add(outcome.guard)
        self._statuses[status] += 1
        self._actions[outcome.action] += 1
        self._timeline.add(at, status)
        self._breakdown.add(at, outcome.metadata, status)
        if first.against_context or not lacks_reference(first):
            self._patterns.add(outcome, self._only_reference)
        if lacks_reference(first) and (question := clip(first.question or "")):
            self._questions.add(question, at, outcome.result.id)
        doubtful = first.match is not None and not first.match.confident
        for each in first.references:
            if each.id in statuses and self._only_reference in (None, each.id):
                self._references[each.id][statuses[each.id]] += 1
                self._versions[each.id].add(each.version)
                self._doubtful[each.id] += doubtful and statuses[each.id] == "drifted"
        if retries := len(outcome.attempts) - 1:
            self._retried += 1
            self._mended_by[retries] += outcome.result.passed
        if first.error:
            self._errors[first.error.kind] += 1
            self._messages[first.error.kind] = first.error.message

    def report(self) -> Report:
        by_metadata = self._breakdown.slices(self._statuses, self._start) if self._start else {}
        patterns, all_claims = self._patterns.grouped()
        topics, all_questions = self._topics()
        kinds: Counter[Kind] = Counter()
        for pattern in patterns:
            kinds[pattern.kind] += pattern.count
        mended = [self._mended_by[at + 1] for at in range(max(self._mended_by, default=0))]
        return Report(
            **vars(Rate.of(self._statuses)),
            start=self._start,
            end=self._end,
            guards=sorted(self._guards),
            actions=dict(self._actions.most_common()),
            timeline=self._timeline.periods(),
            by_metadata={key: slices[:MOST_ROWS] for key, slices in by_metadata.items()},
            references=self._reference_rates()[:MOST_ROWS],
            patterns=patterns[:MOST_ROWS],
            kinds=dict(kinds.most_common()),
            unanswered=topics[:MOST_ROWS],
            retries=Retries(self._retried, sum(mended), mended),
            errors=[
                Errors(kind, count, clip(self._messages[kind]))
                for kind, count in self._errors.most_common(MOST_ROWS)
            ],
            complete=all_claims and all_questions,
        )

    def _reference_rates(self) -> list[ReferenceRate]:
        rates = (
            ReferenceRate(
                **vars(Rate.of(statuses)),
                reference=id,
                versions=sorted(self._versions[id]),
                doubtful=self._doubtful[id],
            )
            for id, statuses in self._references.items()
        )
        return sorted(rates, key=lambda rate: (-rate.drifted, -rate.calls, rate.reference))

    def _topics(self) -> tuple[list[Topic], bool]:
        questions = self._questions.most_common()
        groups, complete = group_alike([(None, text) for text, _ in questions], SAME_TOPIC)
        topics = [
            Topic(
                **vars(Occurrences.total(questions[at][1] for at in group)),
                question=questions[group[0]][0],
                other_wordings=[questions[at][0] for at in group[1 : 1 + _EXAMPLES]],
            )
            for group in groups
        ]
        topics.sort(key=lambda topic: -topic.count)
        return topics, complete and not self._questions.forgot
