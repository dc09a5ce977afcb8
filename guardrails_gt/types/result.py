"""The record of one check, and of one guarded call."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NoReturn
from uuid import uuid4

from pydantic import BaseModel, Field, computed_field

from guardrails_gt.types.judging import Claim
from guardrails_gt.types.reference import Match, Reference

Status = Literal["adherent", "drifted", "abstained", "no_reference", "error"]
FinalAction = Literal["allow", "flag", "trim", "replace", "block"]
Action = Literal[FinalAction, "retry"]


class Correctness(BaseModel, frozen=True):
    """How factually correct a response is.

    `tp` and `fp` count its supported and its other claims, and `fn` the references' claims that it
    left out. `coverage` is the share of the references' claims that it stated.
    """

    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f1: float
    coverage: float


class Failure(BaseModel, frozen=True):
    """Why a response could not be judged."""

    kind: str
    message: str


class Usage(BaseModel, frozen=True):
    """What a check cost."""

    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class Result(BaseModel, frozen=True):
    """The result of checking one response.

    `missing` and `correctness` are None unless the check looked for required facts or measured
    correctness. `against_context` says that the context decided the status, because no reference
    surely covers the question. `references` are those of the match, and then any others of the
    store that a claim's evidence is from.
    """

    id: str = Field(default_factory=lambda: uuid4().hex)
    question: str | None = None
    response: str
    status: Status
    score: float | None = None
    threshold: float
    claims: tuple[Claim, ...] = ()
    missing: tuple[str, ...] | None = None
    correctness: Correctness | None = None
    references: tuple[Reference, ...] = ()
    match: Match | None = None
    judge: str
    error: Failure | None = None
    usage: Usage = Usage()
    against_context: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """True only for `adherent`."""
        return self.status == "adherent"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def drifted(self) -> bool:
        """True only for `drifted`."""
        return self.status == "drifted"

    def __bool__(self) -> NoReturn:
        raise TypeError("A Result is neither true nor false. Read .passed, .drifted or .status.")

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        # Reprs end up in logs and tracebacks, so they hold no user text.
        yield from (("id", self.id), ("status", self.status), ("score", self.score))
        if self.error:
            yield "error", self.error.kind


class Outcome(BaseModel, frozen=True):
    """The record of one guarded call: the result of each attempt, and the action that was taken.

    `text` is what was delivered for the last attempt's response, or None if it was blocked.
    `removed` holds what `trim` took out. `Guard.enforce` sets `feedback` for a response that
    drifted, to what the model should be told.
    """

    action: FinalAction
    attempts: tuple[Result, ...] = Field(min_length=1)
    guard: str = "default"
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    text: str | None = Field(default=None, repr=False)
    removed: tuple[str, ...] = Field(default=(), repr=False)
    feedback: str | None = Field(default=None, repr=False)

    @property
    def result(self) -> Result:
        """The check of the last attempt."""
        return self.attempts[-1]


class Call:
    """What `with guard.call(...)` gives. Each guarded call in the block adds to `outcomes`."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
