"""Finds faults in a set of references."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

import numpy as np

from guardrails_gt.curation.contradictions import Contradictions, Pair
from guardrails_gt.curation.statements import Answer, statements_to_judge
from guardrails_gt.judges.base import Judge
from guardrails_gt.references.editing import LIVE
from guardrails_gt.references.matching.entries import IndexEntry, load_entries
from guardrails_gt.references.matching.similarity import ask_the_same, have_different_subjects
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.text.language import reads_as_english
from guardrails_gt.text.plain import locate, same_words
from guardrails_gt.types import Case, Reference

_PLACEHOLDER = re.compile(
    r"\b(?:TO-?DO|TB[DCA]|FIX-?ME|X{3,}|(?i:lorem ipsum))\b|\?{3,}|(?<!\w)_{3,}(?!\w)|[$€£]X+\b"
    r"|\{\{[^{}]{1,60}\}\}|(?<![\w/$])\{[A-Za-z_ ]{3,40}\}(?!/)|^#(?:REF!|N/A|VALUE!|NAME\?)$"
    r"|[\[<](?i:insert|enter|add|fill|placeholder|your|company|amount|date|name|link|price|phone)\b"
    r"[^\[\]<>]{0,60}[\]>](?![(\[])|\[[A-Z][A-Z_ ]{3,40}\](?![(\[])"
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_NEIGHBOURS, _RELATED = 4, 0.35
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Finding:
    """A fault in the references with these `ids`.

    `kind` is contradiction, self_contradiction, duplicate_question, must_include, placeholder,
    expired or expiring. The kind `not_judged` marks a reference in a language that the judge can't
    read.
    """

    kind: str
    ids: tuple[str, ...]
    message: str


def lint(
    store: ReferenceStore,
    *,
    judge: Judge | None = None,
    expiring_within: timedelta = timedelta(days=14),
    progress: Callable[[int], object] = lambda done: None,
) -> list[Finding]:
    """Return the faults of each reference's newest version.

    Drafts are included, so that faults are found before approval. A judge that fails raises
    `JudgeError`.
    """
    from guardrails_gt.judges.local import LocalJudge

    judge = judge or LocalJudge()
    backend = backend_of(store)
    live = (each for each in backend.versions() if each.status in LIVE)
    references = [[*versions][-1] for _, versions in groupby(live, lambda each: each.id)]
    findings = [f for each in references for f in _placeholders_and_expiry(each, expiring_within)]
    not_english = {r.id for r in references if isinstance(judge, LocalJudge) and not _is_english(r)}
    if not_english:
        message = "The local judge reads only English. Use an LLM judge to find contradictions."
        findings.append(Finding("not_judged", tuple(sorted(not_english)), message))
    scopes = defaultdict(list)
    for entry in load_entries(references, backend.database):
        scopes[entry.reference.scope].append(entry)
    for entries in scopes.values():
        judged = [entry for entry in entries if entry.reference.id not in not_english]
        progress(len(entries) - len(judged))
        found = list(_judged_faults(judged, judge, progress))
        contradicting = {finding.ids for finding in found}
        findings += found + [f for f in _duplicates(entries) if f.ids not in contradicting]
    return findings


def _judged_faults(
    entries: Sequence[IndexEntry], judge: Judge, progress: Callable[[int], object]
) -> Iterator[Finding]:
    """Yield the faults that it takes a judge to find, among the references of one scope."""
    answers = [Answer(entry) for entry in entries]
    statements = statements_to_judge([each for each in answers if not _expired(each.reference)])
    contradictions = Contradictions(judge)
    for answer in answers:
        yield from _unstated_facts(answer.reference, judge)
        if pair := contradictions.within(answer):
            yield _contradiction("self_contradiction", pair)
        for pair in contradictions.against(answer, statements.get(answer, ())):
            yield _contradiction("contradiction", pair)
        progress(1)


def _contradiction(kind: str, pair: Pair) -> Finding:
    one, other = sorted(pair, key=lambda statement: statement.answer.reference.id)
    ids = dict.fromkeys((one.answer.reference.id, other.answer.reference.id))
    return Finding(kind, tuple(ids), f"{one.text!r} contradicts {other.text!r}")


def _duplicates(entries: Sequence[IndexEntry]) -> Iterator[Finding]:
    current = [entry for entry in entries if not _expired(entry.reference)]
    for pair in _neighbours(current):
        one, two = sorted((entry.reference for entry in pair), key=lambda each: each.id)
        differ = same_words(one.answer) != same_words(two.answer)
        if differ and ask_the_same(*pair) and not have_different_subjects(*pair):
            message = f"{one.questions[0]!r} and {two.questions[0]!r} have different answers."
            yield Finding("duplicate_question", (one.id, two.id), message)


def _neighbours(entries: Sequence[IndexEntry]) -> list[tuple[IndexEntry, IndexEntry]]:
    """Pair each entry with the nearest others. Each pair comes only once."""
    summaries = np.array([entry.summary for entry in entries], np.float32)
    pairs = set()
    for first in range(0, len(entries), _ROWS_AT_ONCE):
        for at, row in enumerate(summaries[first : first + _ROWS_AT_ONCE] @ summaries.T, first):
            nearest = np.argpartition(-row, min(_NEIGHBOURS, len(row) - 1))[: _NEIGHBOURS + 1]
            near = (int(other) for other in nearest if other != at and row[other] >= _RELATED)
            pairs |= {(min(at, other), max(at, other)) for other in near}
    return [(entries[one], entries[other]) for one, other in sorted(pairs)]


def _is_english(reference: Reference) -> bool:
    return all(map(reads_as_english, (reference.answer, *reference.must_include)))


def _expired(reference: Reference) -> bool:
    return reference.expires_at is not None and reference.expires_at <= datetime.now(UTC)


def _placeholders_and_expiry(reference: Reference, soon: timedelta) -> Iterator[Finding]:
    ids = (reference.id,)
    for text in (*reference.questions, reference.answer):
        if found := _PLACEHOLDER.search(_CODE.sub("", text)):
            yield Finding("placeholder", ids, f"{found[0]!r} looks like text to be filled in.")
    if _expired(reference):
        yield Finding("expired", ids, f"It expired on {reference.expires_at:%Y-%m-%d}.")
    elif reference.expires_at and reference.expires_at - datetime.now(UTC) <= soon:
        yield Finding("expiring", ids, f"It expires on {reference.expires_at:%Y-%m-%d}.")


def _unstated_facts(reference: Reference, judge: Judge) -> Iterator[Finding]:
    facts = [fact for fact in reference.must_include if not locate(fact, reference.answer)]
    if not facts:
        return
    judgement = judge.judge(
        Case(reference.questions[0], reference.answer, [reference], facts=facts)
    )
    stated = {same_words(c.text) for c in judgement.reference_claims or () if c.adheres}
    for fact in facts:
        if same_words(fact) not in stated:
            message = f"The answer doesn't state {fact!r}, so it would itself count as drift."
            yield Finding("must_include", (reference.id,), message)
