"""One statement of a response, with its verdict."""

from typing import Literal

from pydantic import BaseModel, computed_field

Verdict = Literal["supported", "contradicted", "unsupported"]
Confidence = Literal["low", "medium", "high", "certain"]
Span = tuple[int, int]


class Claim(BaseModel, frozen=True):
    """A statement and what the sources say of it.

    `span` holds offsets into the response. `evidence` is the source's own words, and `source` is
    a reference's id or "context".
    """

    text: str
    span: Span | None = None
    verdict: Verdict
    confidence: Confidence = "high"
    reason: str = ""
    evidence: str | None = None
    source: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def adheres(self) -> bool:
        """True only for `supported`."""
        return self.verdict == "supported"
