"""The report that a model is asked for, and reading it out of the model's text."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from guardrails_gt.judges.llm.failures import failure
from guardrails_gt.types import Confidence, Verdict

_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>")
_MAX_THOUGHTS = 20

# Models that no server holds to the schema write null for "" and capitalise a verdict.
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


# In both findings the order of the fields makes the model reason before it decides.
class ClaimFinding(BaseModel):
    quote: str
    reasoning: _Text
    source: _Text = ""
    evidence: _Text = ""
    verdict: Annotated[Verdict, _any_case]
    confidence: Annotated[Confidence, _any_case]


class FactFinding(BaseModel):
    fact: str
    reasoning: _Text
    quote: _Text = ""
    stated: bool
    confidence: Annotated[Confidence, _any_case]


class Report(BaseModel):
    """Your findings on the response."""

    claims: list[ClaimFinding]
    ignored: list[str] = []
    facts: list[FactFinding] = []
    reference_claims: list[FactFinding] = []


def _strict_schema() -> dict[str, Any]:
    """Strict mode wants every field required and no other allowed. Titles only cost tokens."""
    schema = Report.model_json_schema()
    for part in (schema, *schema["$defs"].values()):
        part.update(required=list(part["properties"]), additionalProperties=False)
        for field in part["properties"].values():
            field.pop("title", None)
            field.pop("default", None)
    return schema


SCHEMA = _strict_schema()


def read_report(text: str) -> Report:
    """The one JSON object in `text`, which a code fence, a remark or thoughts may surround."""
    problem = "it holds no JSON object"
    for candidate in _candidates(text):
        try:
            return Report.model_validate_json(candidate)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc'])) or 'its text'}: {first['msg']}"
    raise failure("malformed", problem)


def _candidates(text: str) -> Iterator[str]:
    # A draft inside the thoughts is not the answer, and both may quote a closing tag. Some chat
    # templates open the block themselves, so that only its end shows.
    starts = [] if text.lstrip().startswith("<think") else [0]
    starts += [tag.end() for tag in islice(_END_OF_THOUGHT.finditer(text), _MAX_THOUGHTS)]
    end = text.rfind("}") + 1
    if _END_OF_THOUGHT.search(text, end):
        return
    for start in starts:
        if (opening := text.find("{", start, end)) >= 0:
            yield text[opening:end]
