"""Turns a user's rows into requests for checks, whatever their columns are called."""

import ast
import json
import logging
import math
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from os import PathLike
from typing import Any, Literal

from guardrails_gt._display import excerpt
from guardrails_gt._pipeline import Request
from guardrails_gt._tables import NO, YES, Column, Row, Source, heading_key, read_rows
from guardrails_gt.errors import UsageError
from guardrails_gt.types import Reference

logger = logging.getLogger("guardrails_gt.evaluation")

Label = Literal["adherent", "drifted", "abstained"]
Rows = str | PathLike[str] | Iterable[Mapping[str, Any]]

_OTHER_NAMES = {
    "response": "responses answer answers actual_output output reply prediction generated_answer",
    "question": "questions user_input input query prompt",
    "reference": "references ground_truth ground_truths ground_truth_answer ground_truth_answers "
    "expected_output expected_answer expected_response reference_answer approved_answer",
    "reference_id": "reference_ids",
    "label": "labels human_label expected_status",
    "scope": "",
    "context": "",
    "history": "chat_history",
}
_LABELS: dict[str, Label] = {
    **dict.fromkeys(("adherent", "pass", "passed", *YES), "adherent"),
    **dict.fromkeys(("drifted", "drift", "fail", "failed", *NO), "drifted"),
    **dict.fromkeys(("abstained", "abstain"), "abstained"),
}
_RETRIEVED = ("contexts", "retrievedcontexts", "retrievalcontext")
# Where nothing else could be the reference: an FAQ's answer, or Dynamiq's `contexts`.
_FALLBACK_COLUMNS = ("answer", "referencecontexts", "context", *_RETRIEVED)
# `report --export` writes this column, as in "fee v3, returns v1".
_LOGGED = "logged_references"
_LOGGED_ID = re.compile(r"(.+?) v(\d{1,9})(?:, |$)", re.DOTALL)
_SAMPLE_ROWS = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Example:
    """A row that is ready to be checked, or has a `problem`."""

    number: int
    where: str
    columns: dict[str, str]
    request: Request = field(default_factory=Request)
    label: Label | None = None
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Reads examples from a file or from dicts.

    `names` maps a column to the user's own heading for it, or to "" to leave it out. An exported
    row whose references are among `stored_ids` is judged against the store's present versions.
    """

    has_store: bool
    stored_ids: Container[str] = ()
    has_target: bool = False
    correctness: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None

    def read(self, rows: Rows, *, explain: bool = True) -> Iterator[Example]:
        """Yield an example for each row. Raises at once if none of the first rows is usable."""
        source = Source(rows, self.encoding) if isinstance(rows, str | PathLike) else None
        found = self._rows(source or rows)
        sample = list(islice(found, _SAMPLE_ROWS))
        if not sample:
            raise UsageError("There are no rows to evaluate.")
        fallback = self._fallback_column(sample)
        first = [self._example(row, fallback) for row in sample]
        if all(each.problem for each in first):
            raise UsageError(f"{first[0].where}: {first[0].problem}")
        if explain:
            for note in source.encoding_notes if source else ():
                logger.warning("%s", note)
            self._log_choices(first, fallback)
        return chain(first, (self._example(row, fallback) for row in found))

    def _rows(self, rows: Source | Rows) -> Iterator[Row]:
        if unknown := set(self.names) - set(_OTHER_NAMES):
            raise UsageError(f"{min(unknown)!r} is not a column. Use: {', '.join(_OTHER_NAMES)}.")
        # A label is about the response in the file, not about the one that a target will give.
        unread = {"response", "label"} if self.has_target else set()
        unread |= {name for name, heading in self.names.items() if not heading}
        needed = "question" if self.has_target else "response"
        columns = [
            Column(name, others.split(), required=name == needed)
            for name, others in _OTHER_NAMES.items()
            if name == needed or name not in unread
        ]
        names = {name: heading for name, heading in self.names.items() if name not in unread}
        return read_rows(rows, columns, names=names, sheet=self.sheet)

    def _fallback_column(self, sample: list[Row]) -> str | None:
        """Return the heading to use as the reference, if the rows have no other and no store."""
        if self.has_store or any("reference" in row.cells for row in sample):
            return None
        headings = {heading_key(each): each for row in sample for each in (*row.extra, *row.cells)}
        return next((headings[key] for key in _FALLBACK_COLUMNS if key in headings), None)

    def _log_choices(self, examples: list[Example], fallback: str | None) -> None:
        headings = {heading for each in examples for heading in each.columns}
        if fallback:
            logger.warning("There is no reference column, so %r is the reference.", fallback)
        for heading in sorted(headings - {fallback}):
            if heading_key(heading) in _RETRIEVED and "context" not in headings:
                logger.info("%r is not evidence unless it is named as the context.", heading)
        if self.has_store and any(each.request.reference is not None for each in examples):
            logger.warning(
                "Rows with their own reference are judged against that, not against the store. To "
                "use the store, leave the column out (on the command line: --column reference=)."
            )
        if any(each.request.reference_id and "reference" in each.columns for each in examples):
            logger.warning("Exported rows are judged against the store's present references.")

    def _example(self, row: Row, fallback: str | None) -> Example:
        cells = {name: value for name, value in row.cells.items() if not _is_blank(value)}
        given = {**row.extra, **cells}
        columns = {
            _shown(name): _shown(given[name]) for name in given if not _is_blank(given[name])
        }
        example = Example(row.number, row.where, columns, problem=row.problem)
        if fallback in given and not _is_blank(given[fallback]):
            cells.pop(fallback, None)
            cells["reference"] = given[fallback]
        logged = [id for id, _ in exported_versions(columns)]
        if logged and all(id in self.stored_ids for id in logged):
            cells.pop("reference", None)
            cells.setdefault("reference_id", logged)
        try:
            example = replace(example, label=_label(cells.get("label")))
            return example if row.problem else replace(example, request=self._request(cells))
        except UsageError as error:
            return replace(example, problem=row.problem or str(error))

    def _request(self, cells: Mapping[str, Any]) -> Request:
        ids = [_text(each) for each in _list(cells.get("reference_id"))]
        request = Request(
            _text(cells.get("response", "")),
            question=_text(cells.get("question")),
            reference=_reference(cells.get("reference")),
            scope=_text(cells.get("scope")),
            context=[_text(each) for each in _list(cells.get("context"))] or None,
            history=_list(cells.get("history")) or None,
            correctness=self.correctness,
        )
        if self.has_target and request.question is None:
            raise UsageError("the question is blank, so there is nothing to ask the target.")
        if isinstance(request.reference, Reference):
            if len(ids) != 1:
                return request
            named = request.reference.model_copy(update={"id": _shown(ids[0])})
            return replace(request, reference=named)
        if not self.has_store:
            raise UsageError(
                "there is no reference to judge against. Put the approved answer in a reference "
                "column, or give a store (on the command line: --references or --store)."
            )
        return replace(request, reference_id=ids or None)


def exported_versions(columns: Mapping[str, str]) -> list[tuple[str, int]]:
    """Return the id and the version of each reference of a row that `report --export` wrote."""
    return [(id, int(version)) for id, version in _LOGGED_ID.findall(columns.get(_LOGGED, ""))]


def column_called(heading: str) -> str:
    """Return our name for a heading such as `user_input`, or else the heading itself."""
    key = heading_key(heading)
    names = (name for name, rest in _OTHER_NAMES.items() if key in map(heading_key, rest.split()))
    return next(names, heading)


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any) -> Any:
    """Return a number as text. Anything else is left for `Request` to accept or refuse."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else value


def _shown(value: object) -> str:
    if isinstance(value, list | dict):
        with suppress(TypeError, ValueError):
            value = json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub("\ufffd", str(_text(value)))


def _list(value: Any) -> list[Any]:
    """Return a cell as a list. Text that JSON or pandas wrote for a list is parsed."""
    if isinstance(value, str) and re.match(r"""\[\s*["'{\]]""", value):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return list(parse(value))
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _reference(value: Any) -> Any:
    parts = [_text(each) for each in _list(value) if not _is_blank(each)]
    if all(isinstance(each, str) for each in parts):
        return "\n\n".join(parts) or None
    return value


def _label(value: object) -> Label | None:
    if value is None:
        return None
    # Spreadsheets and pandas write a 1 as 1.0 or 1,00.
    word = re.sub(r"[.,]0+$", "", str(value).strip().casefold())
    if word not in _LABELS:
        raise UsageError(
            f"the label {excerpt(value)} is not known. Use adherent, drifted or abstained; "
            "true, 1 and pass mean adherent, and false, 0 and fail mean drifted."
        )
    return _LABELS[word]
