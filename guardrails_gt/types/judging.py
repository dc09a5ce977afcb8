"""What a judge is asked, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from guardrails_gt.types.claim import Claim, Span
from guardrails_gt.types.history import Turn
from guardrails_gt.types.reference import Reference


@dataclass(frozen=True)
class Case:
    """A response to be judged against references.

    `context` is what the app trusts for this call. `history` explains the question and is never
    evidence. `facts` are to be looked for in the response; with `correctness`, so are the
    references' own claims. Claims are wanted from offset `start`. `deadline` is on
    `time.monotonic()`.
    """

    question: str | None
    response: str
    references: Sequence[Reference]
    context: Sequence[str] = ()
    history: Sequence[Turn] = ()
    facts: Sequence[str] = ()
    correctness: bool = False
    start: int = 0
    deadline: float = math.inf


@dataclass(frozen=True)
class Judgement:
    """A judge's verdicts.

    `reference_claims` holds one claim for each of the case's `facts`, with the fact as its text,
    and then, for `correctness`, the references' own claims. Each is `supported` where the response
    states it. `ignored` marks the parts of the response that the judge read and found to state
    nothing, so that they aren't taken for parts that it skipped.
    """

    claims: Sequence[Claim]
    reference_claims: Sequence[Claim] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    _: KW_ONLY
    ignored: Sequence[Span] = ()
