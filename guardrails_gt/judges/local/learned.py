"""Defines what `guardrails-gt learn` teaches the local judge, and reads and writes its file."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from guardrails_gt._models.builds import checksum
from guardrails_gt._tables import Source
from guardrails_gt.errors import UsageError
from guardrails_gt.judges.local.claim_keys import CaseKeys
from guardrails_gt.judges.local.verdicts import shipped_cut_offs
from guardrails_gt.judges.local.weights import SIZES, SMALL, Size
from guardrails_gt.text.segments import Segment
from guardrails_gt.types import Verdict

MAX_FILE_BYTES = 20_000_000
_AGAIN = "Run `guardrails-gt learn` again for this judge, or leave the file out."


@dataclass(frozen=True)
class Learned:
    """Holds a shift of each model's cut-off, by the model's name, and the accepted claims' keys.

    A shift above 0 makes the judge more lenient.
    """

    shifts: Mapping[str, float] = field(default_factory=dict)
    accepted: frozenset[str] = frozenset()

    def shift(self, size: Size) -> float:
        return self.shifts.get(size.name, 0.0)

    def accepts(self, keys: CaseKeys, statement: Segment, verdict: Verdict) -> bool:
        """Tell whether a person accepted a statement that the model fails with this verdict."""
        return bool(self.accepted) and not self.accepted.isdisjoint(keys.of(statement, verdict))

    @property
    def digest(self) -> str:
        return _digest(sorted(self.shifts.items()), sorted(self.accepted))


class _Model(BaseModel, extra="forbid"):
    digest: str
    cut_off_shift: Annotated[FiniteFloat, Field(strict=True, ge=-10, le=10)]


class _File(BaseModel, extra="forbid"):
    format: Literal[1]
    models: dict[str, _Model] = Field(min_length=1)
    accepted_claims: list[str] = Field(fail_fast=True)


def learned_text(learned: Learned, sizes: Iterable[Size]) -> str:
    """Return the JSON of a file for these models."""
    models = {s.name: _Model(digest=digest_of(s), cut_off_shift=learned.shift(s)) for s in sizes}
    file = _File(format=1, models=models, accepted_claims=sorted(learned.accepted))
    return file.model_dump_json(indent=1) + "\n"


def read_learned(path: str | os.PathLike[str], english: Size) -> Learned:
    """Read a file for the judge with this English model. Any other raises `UsageError`."""
    try:
        file = _File.model_validate_json(Source(path).text(MAX_FILE_BYTES))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        raise UsageError(
            f"{path} is not a file that this release of `guardrails-gt learn` writes ({cause})."
        ) from None
    if english.name not in file.models:
        own, other = ("fast", "default") if english is SMALL else ("default", "fast")
        raise UsageError(f"{path} was learned for the {other} judge, not the {own} one. {_AGAIN}")
    for name, model in file.models.items():
        if name not in SIZES or model.digest != digest_of(SIZES[name]):
            raise UsageError(
                f"{path} was learned for another version of the judge: its {name} model has "
                f"changed since. {_AGAIN}"
            )
    shifts = {
        name: model.cut_off_shift for name, model in file.models.items() if model.cut_off_shift
    }
    return Learned(shifts, frozenset(file.accepted_claims))


@cache
def digest_of(size: Size) -> str:
    """Identify a model by its published weights, its layers, its adapter and its cut-offs."""
    layers = (size.lower_layers, size.layers)
    return _digest(size.published.revision, layers, checksum(size.adapter), shipped_cut_offs(size))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
