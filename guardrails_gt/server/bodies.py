"""The options that a request may give, which are those of `Guard.check` and `Guard.enforce`."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator

from guardrails_gt.types import Reference

_SURROGATE = re.compile("[\ud800-\udfff]")

# Without `fail_fast`, a long list of wrong items would make as many errors.
Texts = Annotated[list[str], Field(fail_fast=True)]
Messages = Annotated[list[dict[str, Any]], Field(fail_fast=True)]


class CheckOptions(BaseModel):
    """What a check needs beside the response."""

    # A mistyped field would change the check in silence.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    guard: str | None = None
    """The name of a guard in the settings. It is needed only if there are several."""
    question: str | None = None
    """What the user asked."""
    reference: str | Reference | None = None
    """The approved answer. Without it or `reference_id`, the store is searched."""
    reference_id: str | Texts | None = None
    """The id of a reference in the store, or several."""
    scope: str | None = None
    """The tenant, region or product whose references apply."""
    context: str | Texts | None = None
    """Texts that the app trusts for this call."""
    history: Messages | None = None
    """The earlier turns, oldest first, each with `role` and `content`."""
    correctness: StrictBool = False
    """Whether to measure precision, recall and coverage too."""

    @model_validator(mode="before")
    @classmethod
    def _mend_half_emoji(cls, value: object) -> object:
        # JSON can hold one, as when JavaScript cuts a text short, but an answer or a metric can't.
        if not isinstance(value, dict):
            return value
        try:
            return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    @field_validator("reference", mode="wrap")
    @classmethod
    def _refuse_a_date_out_of_range(cls, value: object, read: Callable[[object], object]) -> object:
        try:
            return read(value)
        except OverflowError:
            raise ValueError("a date is out of range") from None

    def for_check(self) -> dict[str, Any]:
        """Return the keyword arguments of `Guard.check`."""
        return {name: getattr(self, name) for name in CheckOptions.model_fields if name != "guard"}


class CallOptions(CheckOptions):
    """What a guarded call needs beside the response."""

    metadata: dict[str, Any] | None = None
    """What the audit log keeps with the outcome."""

    def for_call(self) -> dict[str, Any]:
        """Return the keyword arguments of `Guard.call` and `Guard.enforce`."""
        return {**self.for_check(), "metadata": self.metadata}
