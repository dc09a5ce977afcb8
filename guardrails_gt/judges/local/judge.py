"""Defines `LocalJudge`, which decides what the model reads and against which sources."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from guardrails_gt._models import embedder
from guardrails_gt._models.builds import shared
from guardrails_gt._threads import in_thread
from guardrails_gt.errors import UsageError
from guardrails_gt.judges.base import FurtherCase, Judge
from guardrails_gt.judges.local.claim_keys import CaseKeys
from guardrails_gt.judges.local.learned import Learned, read_learned
from guardrails_gt.judges.local.model import Model
from guardrails_gt.judges.local.model_queue import ModelQueue
from guardrails_gt.judges.local.reader import SENTENCES_BEFORE, NotEnglish, Reader, require_readable
from guardrails_gt.judges.local.shortlist import Shortlist
from guardrails_gt.judges.local.sources import Sources, read_source
from guardrails_gt.judges.local.tokens import Sentence, keys_of
from guardrails_gt.judges.local.verbatim import TERM_WORDS, verbatim_claims
from guardrails_gt.judges.local.verdicts import Finding
from guardrails_gt.judges.local.weights import LARGE, MULTILINGUAL, SMALL, Size
from guardrails_gt.scoring.evidence import CONTEXT, authority_of
from guardrails_gt.text.figures import Figure
from guardrails_gt.text.language import languages_of
from guardrails_gt.text.new_figures import new_figures
from guardrails_gt.text.plain import locate, same_words
from guardrails_gt.text.segments import split_segments
from guardrails_gt.types import Case, Claim, Judgement, Reference, Span, Verdict

# A bare answer is compared with this many characters from the end of the question.
_ASKED = 2_000


class LocalJudge(Judge):
    """This is the default judge. It runs on the CPU, and needs no key or server.

    It reads English, and ten more languages with a model that is fetched on first need. With
    `fast`, English goes to a small model that is less accurate, and the large one is never fetched.
    `threads` defaults to the cores that the process may use, up to four. All local judges of a
    process with the same options share one copy of the model. `learned` is a file that
    `guardrails-gt learn` wrote for this very judge.
    """

    name = "local"

    def __init__(
        self,
        *,
        threads: int | None = None,
        fast: bool = False,
        learned: str | os.PathLike[str] | None = None,
    ) -> None:
        if threads is not None and (type(threads) is not int or threads < 1):
            raise UsageError(f"threads is a whole number of 1 or more, not {threads!r}.")
        if type(fast) is not bool:
            raise UsageError(f"fast is True or False, not {fast!r}.")
        if learned is not None and not isinstance(learned, str | os.PathLike):
            raise UsageError(f"learned is the path of a file, not {type(learned).__name__}.")
        self._threads = threads
        self._fast = fast
        self._learned = Learned() if learned is None else read_learned(learned, self._english)
        if self._learned != Learned():
            # Saved runs and the audit log tell judges apart by name.
            self.name = f"{self.name}(learned {self._learned.digest[:8]})"

    @property
    def _english(self) -> Size:
        return SMALL if self._fast else LARGE

    def warm(self) -> None:
        self._model()
        embedder.warm()

    def _warm_other_languages(self) -> None:
        shared(Model, MULTILINGUAL, self._threads)
        embedder.warm(multilingual=True)

    def _require_readable(self, question: str, response: str) -> None:
        require_readable(languages_of(response, question), "response")

    def judge(self, case: Case) -> Judgement:
        return self._judge(case, threading.Event())

    async def ajudge(self, case: Case) -> Judgement:
        cancelled = threading.Event()
        try:
            return await in_thread(lambda: self._judge(case, cancelled))
        finally:
            cancelled.set()

    def _judge(self, case: Case, cancelled: threading.Event) -> Judgement:
        try:
            return _CaseJudge(case, self._model(), self._learned, cancelled).judgement()
        except NotEnglish:
            model = shared(Model, MULTILINGUAL, self._threads)
        return _CaseJudge(case, model, self._learned, cancelled).judgement()

    def _model(self) -> Model:
        return shared(Model, self._english, self._threads)


class _CaseJudge:
    """Judges one case. Setting `cancelled` stops it before the model's next pass."""

    def __init__(
        self, case: Case, model: Model, learned: Learned, cancelled: threading.Event
    ) -> None:
        self._case = case
        self._model = model
        self._learned = learned
        self._shift = learned.shift(model.size)
        self._keys = CaseKeys(case)
        self._cancelled = cancelled

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._model, self._case, self._cancelled)

    def judgement(self) -> Judgement:
        claims, ignored = self._judge_response()
        wanted = self._case.facts or self._case.correctness
        return Judgement(claims, self._judge_completeness() if wanted else None, ignored=ignored)

    def _judge_response(self) -> tuple[list[Claim], list[Span]]:
        """Return the response's claims, and the spans of its statements that claim nothing."""
        # Approved words need no model, so they are judged however long its queue is.
        if repeated := list(verbatim_claims(self._case)):
            return repeated, []
        shared(ModelQueue).refuse_if_overloaded(self._case.deadline)
        findings = [f for f in self._findings() if f.statement.span[1] > self._case.start]
        claims = [self._claim(each, verdict) for each in findings if (verdict := each.verdict)]
        asked = keys_of(self._model.vocabulary.tokens((self._case.question or "")[-_ASKED:]))
        if asked and all(keys_of(each.tokens) <= asked for each in findings if each.verdict):
            claims = [_as_bare_answer(claim) for claim in claims]
        return claims, [each.statement.span for each in findings if not each.verdict]

    def _claim(self, finding: Finding, verdict: Verdict) -> Claim:
        """Return the finding as a claim. One that fails is supported if a person accepted it."""
        statement, may_be_accepted = finding.statement, not isinstance(self._case, FurtherCase)
        if (
            finding.fails
            and may_be_accepted
            and self._learned.accepts(self._keys, statement, verdict)
        ):
            reason = "A person accepted this claim for this version of the reference."
            return Claim(
                text=statement.text, span=statement.span, verdict="supported", reason=reason
            )
        return finding.claim(verdict)

    def _find(self, sentences: Sequence[Sentence], sources: Sources, first: int) -> list[Finding]:
        return self._reader.find(sentences, sources, first, self._shift)

    def _findings(self) -> list[Finding]:
        """Read the response against the references, and with the context where they are silent."""
        case, vocabulary = self._case, self._model.vocabulary
        statements = split_segments(case.response)
        # Of a stream's sentences that are already judged, only the last are read again.
        spans = dict.fromkeys(statement.sentence_span for statement in statements)
        before = [start for start, end in spans if end <= case.start][-SENTENCES_BEFORE:]
        wanted = (each for each in statements if each.span[0] >= min(before, default=0))
        sentences, first = list(vocabulary.sentences(wanted)), len(before)
        if first >= len(sentences):
            return []
        if authority_of(case) == CONTEXT and not case.context:
            return self._with_chunks(sentences, first, (), [r.answer for r in case.references])
        findings = self._find(sentences, Sources.of(vocabulary, case.references), first)
        if not case.context or all(map(_rests_on_its_sources, findings)):
            return findings
        again = self._with_chunks(sentences, first, case.references, case.context)
        return [
            second if _context_decides(alone, second) else alone
            for alone, second in zip(findings, again, strict=True)
        ]

    def _with_chunks(
        self,
        sentences: Sequence[Sentence],
        first: int,
        references: Sequence[Reference],
        chunks: Sequence[str],
    ) -> list[Finding]:
        """Read the sentences with the likeliest chunks, and each that fails with its own best."""
        vocabulary, own = self._model.vocabulary, sentences[first:]
        if vocabulary.multilingual:
            # Shared words can't shortlist chunks that are in another language.
            return self._find(sentences, Sources.of(vocabulary, references, chunks), first)
        said = (f"{each.parts[0].lead} {each.parts[0].sentence}" for each in own)
        shortlist = Shortlist(chunks, said, self._case.question or "")
        sources = Sources.of(vocabulary, references, shortlist.first)
        read, findings = iter(self._find(sentences, sources, first)), []
        for number, sentence in enumerate(own):
            found = list(islice(read, len(sentence.parts)))
            if any(each.fails for each in found) and (best := shortlist.for_a_second_look(number)):
                at, sources = first + number, Sources.of(vocabulary, references, best)
                again = self._find(sentences[: at + 1], sources, at)
                # Chunks that are silent don't undo a contradiction that another one showed.
                pairs = zip(found, again, strict=True)
                found = [old if new.verdict == "unsupported" else new for old, new in pairs]
            findings += found
        return findings

    def _judge_completeness(self) -> list[Claim]:
        """Judge whether the response states each required fact, then each reference's claims."""
        case = self._case
        claims = []
        for fact in case.facts:
            if len(fact.split()) <= TERM_WORDS and locate(fact, case.response):
                claims.append(_reference_claim(fact, True))
            else:
                parts = list(self._claims_stated_in_response(fact, keep_non_claims=True))
                left_out = (part for part in parts if not part.adheres)
                whole = next(left_out, parts[0] if parts else _reference_claim(fact, False))
                claims.append(whole.model_copy(update={"text": fact}))
        for reference in case.references if case.correctness else ():
            claims += self._claims_stated_in_response(reference.answer, keep_non_claims=False)
        return claims

    def _claims_stated_in_response(self, text: str, *, keep_non_claims: bool) -> Iterator[Claim]:
        """Yield a claim for each statement of `text`, supported if the response states it.

        Statements that claim nothing, such as greetings, are left out unless `keep_non_claims` is
        set.
        """
        response, vocabulary = self._case.response, self._model.vocabulary
        statements = split_segments(text)
        sources = Sources([read_source(vocabulary, "response", response)])
        if not sources.passages or same_words(text) == same_words(response):
            yield from (_reference_claim(each.text, bool(sources.passages)) for each in statements)
            return
        for finding in self._reader.find(list(vocabulary.sentences(statements)), sources):
            if finding.verdict or keep_non_claims:
                words = finding.statement.text
                stated = not finding.fails and not new_figures(words, [response], None)
                yield _reference_claim(words, stated).model_copy(
                    update={"confidence": finding.confidence}
                )


def _rests_on_its_sources(finding: Finding) -> bool:
    """Tell whether a statement is supported, and has its figures and most words from the sources.

    The model lets others pass as the customer's own circumstances, such as the date of an order.
    """
    held, keys = finding.sources.counts, keys_of(finding.tokens)
    figures = (token.key for token in finding.tokens if isinstance(token.meaning, Figure))
    from_sources = all(key in held for key in figures) and 2 * len(keys & held.keys()) > len(keys)
    return finding.verdict == "supported" and from_sources


def _context_decides(alone: Finding, with_context: Finding) -> bool:
    """Tell whether the references leave a statement open, for the context never outweighs them."""
    if alone.verdict == "supported":
        speaks = with_context.verdict in ("supported", "contradicted")
        from_context = speaks and with_context.evidence.source == CONTEXT
        return from_context and not _rests_on_its_sources(alone)
    if alone.verdict != "contradicted":
        return True
    # Without the context, the customer's own balance looks like a wrong figure for a limit.
    figures = (token.key for token in alone.tokens if isinstance(token.meaning, Figure))
    held = with_context.sources.counts
    return any(key in held and key not in alone.sources.counts for key in figures)


def _as_bare_answer(claim: Claim) -> Claim:
    """Fail a yes or no that the model is unsure of.

    A response with no words but the question's has few that could look wrong, even against a page
    on another subject.
    """
    if not claim.adheres or claim.confidence != "low":
        return claim
    reason = "No source clearly gives this answer to the question."
    return Claim(
        text=claim.text, span=claim.span, verdict="unsupported", confidence="low", reason=reason
    )


def _reference_claim(text: str, stated: bool) -> Claim:
    """Build the claim that says whether the response states `text`."""
    return Claim(
        text=text,
        verdict="supported" if stated else "unsupported",
        confidence="certain",
        reason=f"The response {'states' if stated else 'does not state'} this.",
    )
