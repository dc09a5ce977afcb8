"""Turns the model's output for a statement into a verdict, a confidence, evidence and a reason."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from guardrails_gt.judges.local.model import Output
from guardrails_gt.judges.local.sources import Evidence, Passage, Source, Sources
from guardrails_gt.judges.local.tokens import Sentence, Token, keys_of
from guardrails_gt.judges.local.weights import Size
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.figures import Figure, find_figures
from guardrails_gt.text.segments import Segment
from guardrails_gt.types import Claim, Confidence, Verdict

# A token whose logit is this near to the worst one's is among the wrong words.
_NEAR_THE_WORST = 1.5


@dataclass(frozen=True)
class Finding:
    """Interprets the model's output for one statement. `output` has a row for each of `tokens`.

    `shift` moves the doubt from which the statement fails. The confidence levels don't move.
    """

    statement: Segment
    tokens: Sequence[Token]
    output: Output
    passages: Sequence[Passage]
    sources: Sources
    size: Size
    shift: float = 0.0

    @cached_property
    def doubt(self) -> float:
        """This is the log-odds that the statement drifts.

        One wrong word is enough to raise it, and length alone counts for little.
        """
        drift = self.output.logits[:, 0]
        return float(np.logaddexp.reduce(drift)) - 0.5 * math.log(len(drift))

    @property
    def fails(self) -> bool:
        return self.doubt > shipped_cut_offs(self.size)["fails"]["low"] + self.shift

    @property
    def verdict(self) -> Verdict | None:
        """The verdict is None if the statement makes no claim, as a greeting doesn't."""
        drift, contradiction, no_claim = self.output.logits.T
        if self.fails:
            contradicts = np.exp(drift - drift.max()) @ contradiction > 0
            return "contradicted" if contradicts else "unsupported"
        return None if no_claim.mean() > 0 else "supported"

    @property
    def confidence(self) -> Confidence:
        cuts = shipped_cut_offs(self.size)["fails" if self.fails else "passes"]
        for level in ("certain", "high", "medium"):
            if self.doubt > cuts[level] if self.fails else self.doubt < cuts[level]:
                return level
        return "low"

    def claim(self, verdict: Verdict) -> Claim:
        evidence = None if verdict == "unsupported" else self.evidence
        return Claim(
            text=self.statement.text,
            span=self.statement.span,
            verdict=verdict,
            confidence=self.confidence,
            reason=self._reason(verdict, evidence),
            evidence=evidence.words if evidence else None,
            source=evidence.source if evidence else None,
        )

    @cached_property
    def evidence(self) -> Evidence:
        source, sentence = max(self.relevance, key=self.relevance.__getitem__)
        return source.evidence(sentence)

    @cached_property
    def relevance(self) -> dict[tuple[Source, Sentence], float]:
        """This rates each source sentence by the attention it got and the words it shares."""
        drift = self.output.logits[:, 0]
        weights = np.exp((drift - drift.max()) / 2) if self.fails else np.ones_like(drift)
        attention = iter(weights @ self.output.attention.astype(np.float32))
        received = {(p.source, sentence): 0.0 for p in self.passages for sentence in p.sentences}
        for passage in self.passages:
            for token, index, amount in zip(
                passage.tokens, passage.sentence_indices, attention, strict=False
            ):
                # Attention that has no use rests on punctuation and small words.
                if index >= 0 and token.meaning:
                    received[passage.source, passage.sentences[index]] += float(amount)
        total, keys = sum(received.values()) or 1, keys_of(self.tokens)
        return {
            each: amount / total + self.sources.overlap(each[1], keys)
            for each, amount in received.items()
        }

    def _reason(self, verdict: Verdict, evidence: Evidence | None) -> str:
        if evidence is None:
            words = self._wrong_words()
            only_context = all(each.name == CONTEXT for each in self.sources.all)
            silent = f"The {CONTEXT if only_context else 'reference'} does not say"
            return f'{silent} "{words}".' if words else f"{silent} this."
        source = "the context" if evidence.source == CONTEXT else "the reference"
        if verdict == "supported":
            return f"It follows from {source}."
        approved = find_figures(evidence.plain)
        for said in (t.meaning for t in self._wrong_tokens() if isinstance(t.meaning, Figure)):
            alike = [each for each in approved if each.kind == said.kind]
            if len({each.value for each in alike}) == 1 and alike[0].value != said.value:
                return f"The response says {said.text}; {source} says {alike[0].text}."
        return f'The response says "{self.statement.text}"; {source} says "{evidence.plain}"'

    def _wrong_tokens(self) -> list[Token]:
        drift = self.output.logits[:, 0]
        wrong = drift > drift.max() - _NEAR_THE_WORST
        return [self.tokens[at] for at in np.flatnonzero(wrong).tolist()]

    def _wrong_words(self) -> str:
        """Quote from the first wrong word to the last, or nothing if that is most of the text."""
        sentence, wrong = self.statement.sentence, self._wrong_tokens()
        start = sentence.rfind(" ", 0, wrong[0].offset) + 1
        end = f"{sentence} ".find(" ", min(wrong[-1].offset, len(sentence)))
        words = sentence[start:end].strip(" .,;:!?")
        return words if len(words) < 0.7 * len(self.statement.text) else ""


@cache
def shipped_cut_offs(size: Size) -> dict[str, dict[str, float]]:
    """Load the calibrated values of `doubt` at which each verdict and confidence begins."""
    cuts: dict[str, dict[str, float]] = json.loads(size.calibration.read_bytes())
    return cuts
