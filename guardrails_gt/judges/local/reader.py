"""Runs a model over a text's sentences, window by window, within one check's deadline."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from guardrails_gt._models.builds import shared
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.local.inputs import Conversation, Inputs
from guardrails_gt.judges.local.model import Model, Output
from guardrails_gt.judges.local.model_queue import ModelQueue, timeout_error
from guardrails_gt.judges.local.sources import Sources
from guardrails_gt.judges.local.tokens import Sentence
from guardrails_gt.judges.local.verdicts import Finding
from guardrails_gt.judges.local.windows import Window, Windows
from guardrails_gt.text.language import (
    ENGLISH,
    OTHER_LANGUAGES,
    UNKNOWN,
    language_of,
    languages_of,
)
from guardrails_gt.types import Case

# This many sentences before a window are read with it, since it may refer back to them.
SENTENCES_BEFORE = 3


class NotEnglish(Exception):
    """Says that a case has text which only the multilingual model reads."""


def require_readable(languages: Collection[str], name: str) -> None:
    """Raise `JudgeError` if no local model reads one of these languages."""
    if unread := sorted(set(languages) - {ENGLISH, *OTHER_LANGUAGES}):
        guess = "" if unread[0] == UNKNOWN else f" (it looks like {unread[0]!r})"
        raise JudgeError(
            f"The {name} is in a language that the local judge can't read{guess}. "
            "Use an LLM judge, or CascadeJudge(LocalJudge(), an LLM judge).",
            kind="language",
        )


class Reader:
    """Runs the model for one case. It stops at the case's deadline, or once `cancelled` is set."""

    def __init__(self, model: Model, case: Case, cancelled: threading.Event) -> None:
        self._model = model
        self._deadline = case.deadline
        self._cancelled = cancelled
        self._admitted = False
        self._conversation = Conversation(model.vocabulary, case.question, case.history)
        self._require_readable(languages_of(case.response, case.question or ""), "response")
        # An English response can be judged even if the question is in a language that can't.
        self._require_readable(OTHER_LANGUAGES.keys() & {language_of(case.question or "")}, "")

    def _require_readable(self, languages: Collection[str], name: str) -> None:
        require_readable(languages, name)
        if not self._model.size.multilingual and set(languages) - {ENGLISH}:
            raise NotEnglish

    def find(
        self, sentences: Sequence[Sentence], sources: Sources, first: int = 0, shift: float = 0.0
    ) -> list[Finding]:
        """Return a finding for each statement of the sentences, from sentence number `first` on.

        `shift` moves the cut-off from which a statement fails.
        """
        if first >= len(sentences):
            return []
        if not sources.passages:
            raise JudgeError("The reference has no words to judge against.", kind="reference")
        self._require_readable(sources.languages, "reference")
        inputs = Inputs(self._conversation, sources)
        windows = Windows(sentences, sources, self._conversation.question)

        def read(window: Window) -> Iterator[list[Finding]]:
            return self._read(window, sentences, inputs, sources, shift)

        findings = []
        for window in windows.over(range(first, len(sentences)), inputs.room):
            for number, found in zip(window.numbers, read(window), strict=True):
                # A sentence that fails gets a second look if its best evidence was left out.
                if any(each.fails for each in found):
                    alone = windows.of(range(number, number + 1))
                    if not set(alone.passages) <= set(window.passages):
                        found = next(read(alone))
                findings += found
        return findings

    def _read(
        self,
        window: Window,
        sentences: Sequence[Sentence],
        inputs: Inputs,
        sources: Sources,
        shift: float,
    ) -> Iterator[list[Finding]]:
        """Run the model on a window, and yield the findings for each of its sentences."""
        start, stop = window.numbers.start, window.numbers.stop
        before, own = sentences[max(start - SENTENCES_BEFORE, 0) : start], sentences[start:stop]
        outputs = []
        for given in inputs.of(own, before, window.passages):
            with shared(ModelQueue).turn(self._deadline, first=not self._admitted):
                self._admitted = True
                if self._cancelled.is_set() or time.monotonic() >= self._deadline:
                    raise timeout_error()
                outputs.append(self._model.output(given))
        logits, attention = (np.concatenate(parts) for parts in zip(*outputs, strict=True))
        for sentence in own:
            yield [
                Finding(
                    statement,
                    [sentence.tokens[at] for at in token_indices],
                    Output(logits[token_indices], attention[token_indices]),
                    window.passages,
                    sources,
                    self._model.size,
                    shift,
                )
                for statement, token_indices in zip(
                    sentence.parts, sentence.token_indices(), strict=True
                )
            ]
            logits, attention = logits[len(sentence.tokens) :], attention[len(sentence.tokens) :]
