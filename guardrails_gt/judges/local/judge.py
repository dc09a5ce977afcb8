"""`LocalJudge`: which statements go to the model, against what."""

import threading
import time
from collections.abc import Iterator, Sequence

from guardrails_gt._support import embedder
from guardrails_gt._support.models import shared
from guardrails_gt._support.threads import in_thread
from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.judges.base import Judge
from guardrails_gt.judges.local.model import Model
from guardrails_gt.judges.local.pairs import Question, Reading
from guardrails_gt.judges.local.sources import Sources, read_reference, read_source
from guardrails_gt.judges.local.statements import Statement, question_of, read_statements
from guardrails_gt.judges.local.turns import Turns, too_late
from guardrails_gt.judges.local.verdicts import Finding, doubt_of, repeated
from guardrails_gt.judges.local.weights import Array
from guardrails_gt.text.language import reads_as_english
from guardrails_gt.text.plain import locate, same_words
from guardrails_gt.text.pleasantries import states_nothing
from guardrails_gt.types import Case, Claim, Judgement, Span

_STATEMENTS_A_TURN = 8
# A required fact this short is a term or a figure to be named, not a statement.
_TERM_WORDS = 4


class LocalJudge(Judge):
    """The default judge. It reads English, on the CPU, and needs no key or server.

    `threads` defaults to the cores that the process may use, up to four. All local judges of a
    process with the same `threads` share one copy of the model.
    """

    name = "local"

    def __init__(self, *, threads: int | None = None) -> None:
        if threads is not None and (type(threads) is not int or threads < 1):
            raise UsageError(f"threads is a whole number of 1 or more, not {threads!r}.")
        self._threads = threads

    def warm(self) -> None:
        shared(Model, self._threads)
        embedder.warm()

    def judge(self, case: Case) -> Judgement:
        return _Hearing(case, shared(Model, self._threads), threading.Event()).judgement()

    async def ajudge(self, case: Case) -> Judgement:
        unwanted = threading.Event()
        try:
            return await in_thread(
                lambda: _Hearing(case, shared(Model, self._threads), unwanted).judgement()
            )
        finally:
            unwanted.set()


class _Hearing:
    """The judging of one case."""

    def __init__(self, case: Case, model: Model, unwanted: threading.Event) -> None:
        self._case = case
        self._model = model
        self._unwanted = unwanted
        self._admitted = False
        self._question = Question(question_of(case))

    def judgement(self) -> Judgement:
        claims, ignored = self._response_side()
        wanted = self._case.facts or self._case.correctness
        return Judgement(claims, self._reference_side() if wanted else None, ignored=ignored)

    def _response_side(self) -> tuple[list[Claim], list[Span]]:
        case = self._case
        words = same_words(case.response)
        approved = [(same_words(r.answer), r) for r in case.references]
        # Approved words need no model, so they are judged however long its queue is.
        if not any(words in wording for wording, _ in approved):
            shared(Turns).expect(case.deadline)
        sources = Sources(map(read_reference, case.references))
        statements = [s for s in read_statements(case.response) if s.span[1] > case.start]
        copied = next((r for wording, r in approved if wording == words), None)
        decided: dict[Statement, Claim | None] = {}
        for statement in statements:
            piece = sources.repeated_by(statement)
            if states_nothing(statement.text) and not copied:
                decided[statement] = None
            elif piece and (copied or not statement.answers_directly):
                decided[statement] = repeated(statement, piece.evidence, piece.source)
            elif copied:
                decided[statement] = repeated(statement, copied.answer, copied.id)
        findings = list(self._find([s for s in statements if s not in decided], sources))
        for finding in self._with_context(findings, sources):
            verdict = finding.verdict
            decided[finding.reading.statement] = finding.claim(verdict) if verdict else None
        claims = [claim for statement in statements if (claim := decided[statement])]
        return claims, [statement.span for statement in statements if not decided[statement]]

    def _with_context(self, findings: list[Finding], references: Sources) -> list[Finding]:
        """Where the references are silent, and only there, the context has its say."""
        if not self._case.context:
            return findings
        silent = [f.reading.statement for f in findings if f.verdict in ("unsupported", None)]
        context = (read_source("context", passage) for passage in self._case.context)
        again = self._find(silent, Sources([*references.all, *context]))
        better = {finding.reading.statement: finding for finding in again}
        return [better.get(finding.reading.statement, finding) for finding in findings]

    def _reference_side(self) -> list[Claim]:
        """The required facts, then the references' claims: does the response state each?"""
        case = self._case
        facts = [Statement(fact, sentence=fact) for fact in case.facts]
        own = [
            statement
            for reference in (case.references if case.correctness else ())
            for statement in read_statements(reference.answer)
            if not states_nothing(statement.text)
        ]
        response = Sources([read_source("response", case.response)])
        named = {
            f for f in facts if len(f.text.split()) <= _TERM_WORDS and locate(f.text, case.response)
        }
        sought = [s for s in (*facts, *own) if s not in named and not response.repeated_by(s)]
        found = {
            f.reading.statement: f for f in self._find(sought if response.pieces else (), response)
        }
        claims = []
        for statement in (*facts, *own):
            finding = found.get(statement)
            if finding and finding.verdict is None and statement not in facts:
                continue
            stated = bool(response.pieces)
            if finding:
                stated = finding.verdict == "supported" and not finding.reading.new_figures
            claims.append(
                Claim(
                    text=statement.text,
                    verdict="supported" if stated else "unsupported",
                    confidence=finding.confidence if finding else "certain",
                    reason=f"The response {'states' if stated else 'does not state'} this.",
                )
            )
        return claims

    def _find(self, statements: Sequence[Statement], sources: Sources) -> Iterator[Finding]:
        if not statements:
            return
        if not sources.pieces:
            raise JudgeError("The reference has no words to judge against.", kind="reference")
        for text in (*(statement.sentence for statement in statements), *sources.texts):
            _require_english(text)
        for first in range(0, len(statements), _STATEMENTS_A_TURN):
            with shared(Turns).turn(self._case.deadline, first=not self._admitted):
                self._admitted = True
                batch = statements[first : first + _STATEMENTS_A_TURN]
                findings = [self._read(Reading(s, sources, self._question)) for s in batch]
            yield from findings

    def _read(self, reading: Reading) -> Finding:
        answers: list[Array] = []
        for pair in reading.pairs():
            if self._unwanted.is_set() or time.monotonic() >= self._case.deadline:
                raise too_late()
            answers.append(self._model.logits(pair))
        return Finding(reading, max(answers, key=doubt_of))


def _require_english(text: str) -> None:
    if not reads_as_english(text):
        raise JudgeError(
            "The local judge reads only English, and the response or the reference is in another "
            "language. Use an LLM judge, or CascadeJudge(LocalJudge(), an LLM judge).",
            kind="language",
        )
