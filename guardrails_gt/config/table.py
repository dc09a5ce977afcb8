"""The base of every table of settings, and the kinds of value that several tables have."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from guardrails_gt._database.url import describe, parse_url
from guardrails_gt.errors import UsageError


class Table(BaseModel):
    """A table of the settings file. The docstring below a field is its help in an editor.

    A validator's `ValueError` is shown after the file and the key, so it must not quote a secret.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_true_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        # Validation is lax, because the environment holds only text. That would read true as 1.
        wanted = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and wanted in (int, float, int | None, float | None):
            raise ValueError("It should be a number, not true or false.")
        return value

    def given(self) -> dict[str, Any]:
        """Return the keys that were set, and their values."""
        return self.model_dump(exclude_unset=True)


def _path(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str | Path):
        raise ValueError("It should be a path, in quotes.")
    if not str(value).strip() or "://" in str(value):
        raise ValueError("It should be the path of a file or folder. A database goes in `store`.")
    return _in_folder(_folder(info), str(value))


def _in_folder(folder: Path, path: str) -> Path:
    if any(character < " " for character in path):
        # In double quotes, TOML reads the "\f" of "data\faq.csv" as a form feed.
        raise UsageError("It has a control character. Put a Windows path in single quotes.")
    try:
        return (folder / Path(path).expanduser()).absolute()
    except RuntimeError:
        raise UsageError("There is no such home folder.") from None


def absolute_location(location: str, folder: Path = Path()) -> str:
    """Return a database's URL as it is, or the absolute path of its SQLite file."""
    url = parse_url(location)
    if url.get_backend_name() != "sqlite" or not url.database or url.query:
        return location
    return str(_in_folder(folder, location.removeprefix("sqlite:///")))


def _database(location: SecretStr, info: ValidationInfo) -> SecretStr:
    return SecretStr(absolute_location(location.get_secret_value(), _folder(info)))


def _without_password(location: SecretStr) -> str:
    return describe(parse_url(location.get_secret_value()))


def _folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""))


def _http_url(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("It should be an address such as https://api.openai.com/v1.")
    if "@" in text or parts.query or parts.fragment:
        raise ValueError(
            "An address shows in logs, so it can't hold a password or a query. "
            "Give the key in the environment."
        )
    return text.strip()


def _split_at_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


# A list may also be one text with commas, which is easier to put in a variable.
WITH_COMMAS = BeforeValidator(_split_at_commas, json_schema_input_type=str | list[str])
# A file or a folder. A relative path starts at the settings file.
LocalPath = Annotated[Path, BeforeValidator(_path)]
# A SQLite file, found in the same way, or a URL that may hold a password.
DatabaseLocation = Annotated[
    SecretStr, AfterValidator(_database), PlainSerializer(_without_password, when_used="json")
]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Port = Annotated[int, Field(ge=0, le=65_535)]
