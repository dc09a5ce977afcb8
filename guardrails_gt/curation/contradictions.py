"""Asks a judge whether statements of the references contradict each other.

A judge expects a response to be about its reference, so it often calls a statement on another
subject contradicted. A pair is therefore reported only if several readings of it agree.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from guardrails_gt.curation.statements import Answer, Statement
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.plain import locate
from guardrails_gt.text.words import content_words
from guardrails_gt.types import Case, Claim, Reference

Pair = tuple[Statement, Statement]

_STATEMENTS_AT_ONCE = 6
# Of a longer answer, the judge reads only so many statements: first, and when it confirms.
_FIRST_EXCERPT, _SECOND_EXCERPT = 10, 5
_REPHRASED = 0.7
_PAIRS_WITHIN = 3


class Contradictions:
    """Finds the contradictions of one scope. It reports each two references only once."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._found: set[frozenset[Answer]] = set()

    def against(self, answer: Answer, statements: Sequence[Statement]) -> Iterator[Pair]:
        """Yield the statements that contradict the answer, each with the one it contradicts."""
        for first in range(0, len(statements), _STATEMENTS_AT_ONCE):
            some = statements[first : first + _STATEMENTS_AT_ONCE]
            for suspect in self._contradicted(None, some, _excerpt(answer, some)):
                both = frozenset((answer, suspect.answer))
                if both not in self._found and (other := self._confirmed(suspect, answer)):
                    self._found.add(both)
                    yield suspect, other

    def within(self, answer: Answer) -> Pair | None:
        """Return two statements of the answer that say nearly the same, but can't both hold."""
        similarities = np.triu(answer.vectors @ answer.vectors.T, 1)
        places = sorted(np.argwhere(similarities >= _REPHRASED), key=lambda at: -similarities[*at])
        for row, column in places[:_PAIRS_WITHIN]:
            one, other = Statement(answer, int(row)), Statement(answer, int(column))
            if (
                not _name_other_cases(one.text, other.text)
                and self._contradicted(None, [one], other.text)
                and self._contradicted(None, [other], one.text)
            ):
                return one, other
        return None

    def _confirmed(self, suspect: Statement, answer: Answer) -> Statement | None:
        """Return the answer's statement that the suspect contradicts in turn, if there is one."""
        own = suspect.answer
        if _opens_with_own_subject(suspect, answer):
            return None
        nearest = answer.nearest_to([suspect], _SECOND_EXCERPT)
        source = f"# {own.question}\n\n{suspect.with_preceding}"
        opposed = self._contradicted(answer.question, nearest, source)
        opposed = [each for each in opposed if not _opens_with_own_subject(each, own)]
        other = max(opposed, key=lambda each: float(each.vector @ suspect.vector), default=None)
        if other is None or suspect.vector @ answer.asked > suspect.vector @ own.asked:
            return other
        # A statement that keeps to its own question may be a case apart, as one plan's price is.
        said = suspect.with_preceding
        reference = Reference(answer=f"# {answer.question}\n\n{_excerpt(answer, [suspect])}")
        case = Case(own.question, said, [reference], start=len(said) - len(suspect.text))
        return other if self._contradicted_claims(case) else None

    def _contradicted(
        self, question: str | None, statements: Sequence[Statement], source: str
    ) -> list[Statement]:
        """Judge the statements as one response, and return those that the source contradicts."""
        response = "\n\n".join(each.text for each in statements)
        claims = self._contradicted_claims(Case(question, response, [Reference(answer=source)]))
        if claims is None and len(statements) > 1:
            return [one for one in statements if self._contradicted(question, [one], source)]
        spans = [claim.span or locate(claim.text, response) for claim in claims or ()]
        found, start = [], 0
        for statement in statements:
            end = start + len(statement.text)
            # A claim that the judge has reworded could be of any statement.
            if any(span is None or (span[0] < end and start < span[1]) for span in spans):
                found.append(statement)
            start = end + 2
        return found

    def _contradicted_claims(self, case: Case) -> list[Claim] | None:
        """Return None if the judge takes a text, such as a line of code, for another language."""
        try:
            claims = self._judge.judge(case).claims
        except JudgeError as error:
            if error.kind == "language":
                return None
            raise
        return [claim for claim in claims if claim.verdict == "contradicted"]


def _excerpt(answer: Answer, statements: Sequence[Statement]) -> str:
    """Return a short answer whole, and of a long one what is nearest to the statements."""
    if 1 < len(answer.texts) <= _FIRST_EXCERPT:
        return answer.reference.answer
    return "\n\n".join(each.text for each in answer.nearest_to(statements, _FIRST_EXCERPT))


def _opens_with_own_subject(statement: Statement, other: Answer) -> bool:
    """Return whether the first word is one of its question's that the other reference lacks.

    The judge takes "Student membership costs $19" to contradict "Membership costs $29".
    """
    opening = set(content_words(statement.text.partition(" ")[0]))
    asked = opening.intersection(content_words(statement.answer.question))
    return bool(asked.difference(content_words(f"{other.question} {other.reference.answer}")))


def _name_other_cases(first: str, second: str) -> bool:
    """Return whether the sentences are two cases of one rule, by their words or other figures.

    "Standard takes 5 days" and "Express takes 2 days" answer one question, so the judge has nothing
    to tell them apart by.
    """
    mine, theirs = set(content_words(first)), set(content_words(second))
    one, other = ({figure.value for figure in find_figures(each)} for each in (first, second))
    return bool(mine - theirs and theirs - mine) or len(one ^ other) > 2
