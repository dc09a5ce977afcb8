"""Asks a judge whether statements of the references contradict each other.

A judge expects a response to be about its reference, so it often calls a statement on another
subject contradicted. A pair is therefore reported only if several readings of it agree.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from guardrails_gt.curation.candidates import Candidate
from guardrails_gt.curation.statements import Answer, Statement, as_passage
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.references.matching.entries import words_of
from guardrails_gt.references.provenance import SYNCED_FROM
from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.plain import locate
from guardrails_gt.types import Case, Claim, Reference

Pair = tuple[Statement, Statement]

_STATEMENTS_AT_ONCE = 6
# The first reading has so many statements of the other answer for each one judged, and at most.
_EXCERPT_FOR_EACH, _LONGEST_EXCERPT = 3, 8
# The more plainly a statement is on the other reference's topic, the fewer readings must agree.
_ON_THE_TOPIC, _PLAINLY_ON_THE_TOPIC, _BEYOND_ITS_OWN = 0.45, 0.6, 0.03
_REPHRASED = 0.7
_PAIRS_WITHIN = 3


class Contradictions:
    """Finds the contradictions of one scope. It reports each two references only once.

    `unread` has the ids of the references with a statement that the judge could not read.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._found: set[frozenset[Answer]] = set()
        self.unread: set[str] = set()

    def against(self, answer: Answer, candidates: Sequence[Candidate]) -> Iterator[Pair]:
        """Yield the statements that contradict the answer, each with the one it contradicts."""
        for first in range(0, len(candidates), _STATEMENTS_AT_ONCE):
            some = candidates[first : first + _STATEMENTS_AT_ONCE]
            statements = [each.statement for each in some]
            size = min(_EXCERPT_FOR_EACH * len(some) + 1, _LONGEST_EXCERPT)
            excerpt = answer.nearest_to(statements, size)
            faults = self._faults(None, statements, as_passage(excerpt))
            for candidate in some:
                statement = candidate.statement
                both = frozenset((answer, statement.answer))
                if statement in faults and both not in self._found:
                    other = _quoted(faults[statement], excerpt, statement)
                    if self._confirmed(candidate, other, faults[statement]):
                        self._found.add(both)
                        yield statement, other

    def within(self, answer: Answer) -> Pair | None:
        """Return two statements of the answer that say nearly the same, but can't both hold."""
        similarities = np.triu(answer.vectors @ answer.vectors.T, 1)
        places = sorted(np.argwhere(similarities >= _REPHRASED), key=lambda at: -similarities[*at])
        for row, column in places[:_PAIRS_WITHIN]:
            one, other = answer.statements[row], answer.statements[column]
            if (
                not _name_other_cases(one, other)
                and self._contradicts(one, other, in_context=False)
                and self._contradicts(other, one, in_context=False)
            ):
                return one, other
        return None

    def _confirmed(self, candidate: Candidate, other: Statement, first_reading: Claim) -> bool:
        """Read the pair both ways round, with its context and without, until the count is clear."""
        one = candidate.statement
        may_disagree = _readings_that_may_disagree(candidate)
        if first_reading.verdict != "contradicted":
            if may_disagree < 2:
                return False
            may_disagree -= 1
        if _are_two_cases(one, other) or not self._contradicts(one, other, in_context=True):
            return False
        readings = [(other, one, True), (one, other, False), (other, one, False)]
        for done, (said, source, in_context) in enumerate(readings):
            if not 0 <= may_disagree < len(readings) - done:
                break
            may_disagree -= not self._contradicts(said, source, in_context=in_context)
        return may_disagree >= 0

    def _contradicts(self, said: Statement, source: Statement, *, in_context: bool) -> bool:
        question = said.answer.question if in_context else None
        faults = self._faults(question, [said], source.in_context if in_context else source.text)
        return said in faults and faults[said].verdict == "contradicted"

    def _faults(
        self, question: str | None, statements: Sequence[Statement], source: str
    ) -> dict[Statement, Claim]:
        """Judge the statements as one response, and return the worst claim of each that fails."""
        response = "\n\n".join(each.text for each in statements)
        try:
            claims = self._judge.judge(Case(question, response, [Reference(answer=source)])).claims
        except JudgeError as error:
            if error.kind != "language":
                raise
            if len(statements) == 1:
                self.unread.add(statements[0].answer.reference.id)
                return {}
            alone = (self._faults(question, [each], source) for each in statements)
            return {statement: claim for each in alone for statement, claim in each.items()}
        failing = sorted(
            (c for c in claims if not c.adheres), key=lambda c: c.verdict != "contradicted"
        )
        faults: dict[Statement, Claim] = {}
        for claim in failing:
            # A claim that the judge has reworded could be of any statement.
            start, stop = claim.span or locate(claim.text, response) or (0, len(response))
            end = -2
            for statement in statements:
                end += 2 + len(statement.text)
                if start < end and end - len(statement.own_text) < stop:
                    faults.setdefault(statement, claim)
        return faults


def _readings_that_may_disagree(candidate: Candidate) -> int:
    if candidate.similarity < max(candidate.own_similarity + _BEYOND_ITS_OWN, _ON_THE_TOPIC):
        return 0
    return 2 if candidate.similarity >= _PLAINLY_ON_THE_TOPIC else 1


def _quoted(claim: Claim, excerpt: Sequence[Statement], said: Statement) -> Statement:
    """Return the statement that the judge quotes as evidence, or else the nearest one."""
    words = claim.evidence
    quoted = [each for each in excerpt if words and (each.own_text in words or words in each.text)]
    return max(quoted or excerpt, key=lambda each: float(each.vector @ said.vector))


def _are_two_cases(one: Statement, other: Statement) -> bool:
    if are_of_one_page(one.answer.reference, other.answer.reference) and (
        one.answer.question == other.answer.question
    ):
        # These are parts of one long section, such as two rows of its table.
        return _name_other_cases(one, other)
    return _opens_with_own_subject(one, other.answer) or _opens_with_own_subject(other, one.answer)


def are_of_one_page(one: Reference, other: Reference) -> bool:
    """Return whether both references are sections that a sync took from the same page."""
    first, second = ([r.metadata.get(key) for key in (SYNCED_FROM, "source")] for r in (one, other))
    return all(first) and first == second


def _opens_with_own_subject(statement: Statement, other: Answer) -> bool:
    """Return whether the first word is one of its question's that the other reference lacks.

    The judge takes "Student membership costs $19" to contradict "Membership costs $29".
    """
    own = statement.answer.entry
    first = statement.own_text.partition(" ")[0]
    # Chinese and Japanese have no spaces, so there a sentence's first word is not known.
    opening = words_of(first if len(first) < len(statement.own_text) else "", own.multilingual)
    return bool((opening & own.asked_words) - other.entry.words)


def _name_other_cases(first: Statement, second: Statement) -> bool:
    """Return whether the sentences are two cases of one rule, by their words or other figures.

    "Standard takes 5 days" and "Express takes 2 days" answer one question, so the judge has nothing
    to tell them apart by.
    """
    one, other = ({f.value for f in find_figures(each.text)} for each in (first, second))
    mine, theirs = ({w for w in each.words if not w[0].isdigit()} for each in (first, second))
    return bool(mine - theirs and theirs - mine) or len(one ^ other) > 2
