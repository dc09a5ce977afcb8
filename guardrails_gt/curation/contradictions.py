"""Asks a judge whether statements of the references contradict each other.

Each side is read with its own question, which says what case it is about.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from guardrails_gt.curation.candidates import Candidate
from guardrails_gt.curation.statements import Answer, Statement, as_passage, under_question
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.references.provenance import SYNCED_FROM
from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.plain import locate
from guardrails_gt.types import Case, Claim, Reference

Pair = tuple[Statement, Statement]

_EXCERPT_STATEMENTS, _COUNTERPARTS_TRIED = 6, 3
_SURE = ("high", "certain")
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
        for candidate in candidates:
            own = candidate.statements[0].answer
            if (both := frozenset((answer, own))) in self._found:
                continue
            excerpt = answer.nearest_to(candidate.statements, _EXCERPT_STATEMENTS)
            for statement, claim in self._contradicted(candidate.statements, excerpt).items():
                other = self._counterpart(statement, claim, excerpt)
                if other and (
                    not own.entry.multilingual or self._holds_in_reverse(statement, other)
                ):
                    self._found.add(both)
                    yield statement, other
                    break

    def within(self, answer: Answer) -> Pair | None:
        """Return two statements of the answer that say nearly the same, but can't both hold."""
        similarities = np.triu(answer.vectors @ answer.vectors.T, 1)
        places = sorted(np.argwhere(similarities >= _REPHRASED), key=lambda at: -similarities[*at])
        for row, column in places[:_PAIRS_WITHIN]:
            one, other = answer.statements[row], answer.statements[column]
            if (
                not _name_other_cases(one, other)
                and self._contradicted([one], [other])
                and self._contradicted([other], [one])
            ):
                return one, other
        return None

    def _counterpart(
        self, said: Statement, claim: Claim, excerpt: Sequence[Statement]
    ) -> Statement | None:
        """Read a suspect statement alone, and return the one that it then still contradicts."""

        def likelihood(each: Statement) -> tuple[bool, float]:
            quote = claim.evidence
            is_quoted = bool(quote and (each.own_text in quote or quote in each.text))
            return is_quoted, float(each.vector @ said.vector)

        likeliest = sorted(excerpt, key=likelihood, reverse=True)[:_COUNTERPARTS_TRIED]
        if _are_two_rows(said, likeliest[0]):
            return None
        readings = [([other], _SURE) for other in likeliest]
        # What it contradicts may take several statements to say, but more of them mislead more.
        for source, sure_enough in [*readings, (excerpt, ("certain",))]:
            again = self._contradicted([said], source).get(said)
            if again and again.confidence in sure_enough:
                return max(source, key=likelihood)
        return None

    def _holds_in_reverse(self, said: Statement, other: Statement) -> bool:
        """Tell whether the judge is as sure of the contradiction the other way round.

        The multilingual model needs this, since it often takes another case for a contradiction.
        """
        claim = self._contradicted([other], [said]).get(other)
        return claim is not None and claim.confidence in _SURE

    def _contradicted(
        self, statements: Sequence[Statement], source: Sequence[Statement]
    ) -> dict[Statement, Claim]:
        """Judge the statements as one response, and return those that the source contradicts."""
        own, response = statements[0].answer, "\n\n".join(each.text for each in statements)
        reference = Reference(answer=under_question(source[0].answer.question, as_passage(source)))
        try:
            claims = self._judge.judge(Case(own.question, response, [reference])).claims
        except JudgeError as error:
            if error.kind != "language":
                raise
            if len(statements) == 1:
                self.unread.add(own.reference.id)
                return {}
            alone = (self._contradicted([each], source) for each in statements)
            return {statement: claim for each in alone for statement, claim in each.items()}
        found: dict[Statement, Claim] = {}
        for claim in (each for each in claims if each.verdict == "contradicted"):
            # A claim that the judge has reworded could be of any statement.
            start, stop = claim.span or locate(claim.text, response) or (0, len(response))
            end = -2
            for statement in statements:
                end += 2 + len(statement.text)
                if start < end and end - len(statement.own_text) < stop:
                    found.setdefault(statement, claim)
        return found


def _are_two_rows(one: Statement, other: Statement) -> bool:
    """Return whether they are two cases in parts of one long section, such as rows of its table."""
    of_one_page = are_of_one_page(one.answer.reference, other.answer.reference)
    same_headings = one.answer.question == other.answer.question
    return of_one_page and same_headings and _name_other_cases(one, other)


def are_of_one_page(one: Reference, other: Reference) -> bool:
    """Return whether both references are sections that a sync took from the same page."""
    first, second = ([r.metadata.get(key) for key in (SYNCED_FROM, "source")] for r in (one, other))
    return all(first) and first == second


def _name_other_cases(first: Statement, second: Statement) -> bool:
    """Return whether the sentences are two cases of one rule, by their words or other figures.

    "Standard takes 5 days" and "Express takes 2 days" answer one question, so the judge has nothing
    to tell them apart by.
    """
    one, other = ({f.value for f in find_figures(each.text)} for each in (first, second))
    mine, theirs = ({w for w in each.words if not w[0].isdigit()} for each in (first, second))
    return bool(mine - theirs and theirs - mine) or len(one ^ other) > 2
