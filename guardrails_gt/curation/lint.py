"""Finds faults in a set of references."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

import numpy as np

from guardrails_gt._models import embedder
from guardrails_gt.curation.candidates import find_candidates
from guardrails_gt.curation.contradictions import Contradictions, Pair, are_of_one_page
from guardrails_gt.curation.statements import Answer
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.references.editing import LIVE
from guardrails_gt.references.matching.entries import IndexEntry, load_entries
from guardrails_gt.references.matching.similarity import ask_the_same, have_different_subjects
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.text.language import (
    ENGLISH,
    OTHER_LANGUAGES,
    has_other_language,
    languages_of,
    main_language,
)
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
_LANGUAGE_UNREAD = (
    f"The local judge reads only English, {', '.join(OTHER_LANGUAGES.values())}. "
    "Use an LLM judge to find contradictions in another language."
)
_STATEMENT_UNREAD = "The judge could not read the language of a statement, and left it out."


@dataclass(frozen=True)
class Finding:
    """A fault in the references with these `ids`.

    `kind` is contradiction, self_contradiction, duplicate_question, must_include, placeholder,
    expired or expiring. The kind `not_judged` marks references that the judge can't read, or whose
    language needs a model that can't be had.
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
    unread = dict(_unreadable(references, judge))
    for language, group in _by_scope_and_language(references):
        multilingual = has_other_language([language]) and any(r.id not in unread for r in group)
        entries = load_entries(group, backend.database, multilingual)
        judged = [entry for entry in entries if entry.reference.id not in unread]
        progress(len(entries) - len(judged))
        contradictions = Contradictions(judge)
        found = list(_judged_faults(judged, judge, contradictions, progress))
        unread |= dict.fromkeys(contradictions.unread, _STATEMENT_UNREAD)
        contradicting = {finding.ids for finding in found}
        findings += found + [f for f in _duplicates(entries) if f.ids not in contradicting]
    for message in dict.fromkeys(unread.values()):
        ids = sorted(id for id, reason in unread.items() if reason == message)
        findings.append(Finding("not_judged", tuple(ids), message))
    return findings


def _unreadable(references: Sequence[Reference], judge: Judge) -> Iterator[tuple[str, str]]:
    """Yield the id of each reference that the judge can't read, with the reason."""
    in_other_languages = []
    for reference in references:
        question, texts = reference.questions[0], (reference.answer, *reference.must_include)
        try:
            for text in texts:
                judge._require_readable(question, text)
        except JudgeError:
            yield reference.id, _LANGUAGE_UNREAD
            continue
        if has_other_language(c for text in (question, *texts) for c in languages_of(text)):
            in_other_languages.append(reference.id)
    if in_other_languages:
        try:
            judge._warm_other_languages()
            embedder.warm(multilingual=True)
        except JudgeError as error:
            # Offline and without these models, the English references can still be judged.
            yield from ((id, str(error)) for id in in_other_languages)


def _by_scope_and_language(
    references: Sequence[Reference],
) -> Iterator[tuple[str, list[Reference]]]:
    """Yield the groups whose references are compared with each other, each after its language."""
    scopes = defaultdict(list)
    for reference in references:
        question = reference.questions[0]
        language = main_language(reference.answer, question) or main_language(question)
        scopes[reference.scope].append((language, reference))
    for some in scopes.values():
        # A reference that shows too little of a language takes the commonest one of its scope.
        counts = Counter(language for language, _ in some if language)
        usual, groups = max(counts, key=counts.__getitem__, default=ENGLISH), defaultdict(list)
        for language, reference in some:
            groups[language or usual].append(reference)
        yield from groups.items()


def _judged_faults(
    entries: Sequence[IndexEntry],
    judge: Judge,
    contradictions: Contradictions,
    progress: Callable[[int], object],
) -> Iterator[Finding]:
    """Yield the faults that it takes a judge to find, among the references of one group."""
    answers = [Answer(entry) for entry in entries]
    candidates = find_candidates([each for each in answers if not _expired(each.reference)])
    for answer in answers:
        yield from _unstated_facts(answer.reference, judge)
        if pair := contradictions.within(answer):
            yield _contradiction("self_contradiction", pair)
        for pair in contradictions.against(answer, candidates.get(answer, ())):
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
        # The parts of a long section share a question, and a page's sections share its title.
        if are_of_one_page(one, two):
            continue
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
