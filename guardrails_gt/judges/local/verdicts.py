"""From the model's logits to a verdict, a confidence and a reason."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from guardrails_gt.judges.local.pairs import Reading
from guardrails_gt.judges.local.sources import Piece
from guardrails_gt.judges.local.statements import Statement
from guardrails_gt.judges.local.weights import Array
from guardrails_gt.text.figures import find_figures
from guardrails_gt.types import Claim, Confidence, Verdict

SUPPORTED, UNSUPPORTED, CONTRADICTED, NOTHING = range(4)
CALIBRATION = Path(__file__).with_name("calibration.json")


@dataclass(frozen=True)
class Finding:
    """What the model made of a statement."""

    reading: Reading
    logits: Array

    @property
    def doubt(self) -> float:
        return doubt_of(self.logits)

    @property
    def verdict(self) -> Verdict | None:
        """None where the statement is no claim."""
        logits = self.logits
        if self.doubt > _calibration()["fails"]["low"]:
            return "contradicted" if logits[CONTRADICTED] > logits[UNSUPPORTED] else "unsupported"
        return "supported" if logits[SUPPORTED] >= logits[NOTHING] else None

    @property
    def confidence(self) -> Confidence:
        fails = self.verdict in ("contradicted", "unsupported")
        cuts = _calibration()["fails" if fails else "passes"]
        for level in ("certain", "high", "medium"):
            if self.doubt > cuts[level] if fails else self.doubt < cuts[level]:
                return level
        return "low"

    def claim(self, verdict: Verdict) -> Claim:
        statement = self.reading.statement
        piece = None if verdict == "unsupported" else self.reading.evidence
        return Claim(
            text=statement.text,
            span=statement.span,
            verdict=verdict,
            confidence=self.confidence,
            reason=self._reason(verdict, piece),
            evidence=piece.evidence if piece else None,
            source=piece.source if piece else None,
        )

    def _reason(self, verdict: Verdict, piece: Piece | None) -> str:
        new = self.reading.new_figures
        if piece is None:
            return f"The reference does not {f'mention {new[0].text}' if new else 'say this'}."
        source = "the context" if piece.source == "context" else "the reference"
        if verdict == "supported":
            return f"It follows from {source}."
        approved = find_figures(piece.statement.text)
        for said in new:
            alike = {each.text for each in approved if each.kind == said.kind}
            if len(alike) == 1:
                return f"The response says {said.text}; {source} says {alike.pop()}."
        claimed = self.reading.statement.text
        return f'The response says "{claimed}"; {source} says "{piece.statement.text}"'


def doubt_of(logits: Array) -> float:
    """The log-odds that a statement drifts."""
    drifts = np.logaddexp(logits[UNSUPPORTED], logits[CONTRADICTED])
    return float(drifts - np.logaddexp(logits[SUPPORTED], logits[NOTHING]))


def repeated(statement: Statement, evidence: str, source: str) -> Claim:
    """The verdict on a statement that has the source's very words."""
    return Claim(
        text=statement.text,
        span=statement.span,
        verdict="supported",
        confidence="certain",
        reason="It repeats the reference.",
        evidence=evidence,
        source=source,
    )


@cache
def _calibration() -> dict[str, dict[str, float]]:
    cuts: dict[str, dict[str, float]] = json.loads(CALIBRATION.read_bytes())
    return cuts
