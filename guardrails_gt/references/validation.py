"""Checks that a reference can be stored, by the same rules for every database."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from guardrails_gt.errors import UsageError
from guardrails_gt.types import Reference

MAX_NAME_CHARACTERS = 200
MAX_QUESTION_CHARACTERS = 10_000
MAX_ANSWER_CHARACTERS = 100_000
MAX_PHRASINGS = 1_000
_SLUG_CHARACTERS = 40
# PostgreSQL stores no NUL, and UTF-8 has no lone surrogates.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def question_key(question: str) -> str:
    """Return a key that ignores the question's case, spacing and closing punctuation."""
    return " ".join(unicodedata.normalize("NFKC", question).casefold().split()).rstrip(" ?.!。")


def default_id(question: str, scope: str | None = None) -> str:
    """Return an id made of a readable slug and a hash of the scope and the question."""
    key = question_key(question)
    letters = unicodedata.normalize("NFKD", key).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall("[a-z0-9]+", letters.replace("'", "")))
    if len(slug) > _SLUG_CHARACTERS:
        slug = slug[: _SLUG_CHARACTERS + 1].rsplit("-", 1)[0]
    digest = hashlib.sha256(json.dumps([scope, key]).encode()).hexdigest()
    return f"{slug or 'reference'}-{digest[:8]}"


def build_reference(**fields: Any) -> Reference:
    """Return `Reference(**fields)`, or raise a one-line `UsageError` if a field is wrong."""
    try:
        return Reference(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"The reference's {first['loc'][0]} is wrong: {first['msg']}.") from None


def storable(reference: Reference) -> Reference:
    """Return the reference as it will be read back. Raises `UsageError` if it can't be stored."""
    require_name("id", reference.id)
    owner = f"of reference {reference.id!r}"
    for field in ("scope", "approved_by"):
        if (name := getattr(reference, field)) is not None:
            require_name(f"{field} {owner}", name)
    if not 0 < len(reference.questions) <= MAX_PHRASINGS:
        raise UsageError(
            f"Reference {reference.id!r} has {len(reference.questions):,} questions. "
            f"Give it from 1 to {MAX_PHRASINGS:,} phrasings."
        )
    for question in reference.questions:
        require_text(f"question {owner}", question, MAX_QUESTION_CHARACTERS)
    require_text(f"answer {owner}", reference.answer, MAX_ANSWER_CHARACTERS)
    for fact in reference.must_include:
        require_text(f"must_include {owner}", fact, MAX_QUESTION_CHARACTERS)
    try:
        written = json.dumps(to_jsonable_python(reference.metadata), allow_nan=False)
    except (PydanticSerializationError, ValueError) as error:
        raise UsageError(f"The metadata {owner} must be JSON values: {error}.") from None
    return reference.model_copy(update={"metadata": json.loads(written)})


def require_name(what: str, name: object) -> None:
    """Raise `UsageError` unless an id, a scope or a person's name is short text."""
    require_text(what, name, MAX_NAME_CHARACTERS)


def require_one_of(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        known = ", ".join(map(str, choices))
        raise UsageError(f"{option} can't be {value!r}. Use one of: {known}.")


def require_text(what: str, text: object, limit: int) -> None:
    if not isinstance(text, str):
        raise UsageError(f"The {what} must be text, not {type(text).__name__}.")
    if not text.strip():
        raise UsageError(f"The {what} is blank. Fill it in.")
    if len(text) > limit:
        raise UsageError(f"The {what} has {len(text):,} characters. Shorten it to {limit:,}.")
    if found := _UNSTORABLE.search(text):
        raise UsageError(f"The {what} holds U+{ord(found[0]):04X}, which is not text. Remove it.")
