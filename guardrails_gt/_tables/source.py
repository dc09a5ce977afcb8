"""Opens a file, finds its format and encoding, and reads its text."""

import codecs
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path

from guardrails_gt.errors import UsageError

MAX_LINE_CHARACTERS = 2_000_000
_BLOCK_CHARACTERS = 1 << 18
# These accept any bytes, and can win over Excel's Windows-1252 in a text with few accents.
_UNLIKELY_ENCODINGS = ("iso-8859-1", "cp437", "cp850", "maclatin2")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Office file, or one with a password",
    b"%PDF-": "a PDF file",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
    b"SQLite format 3": "a SQLite database",
    b"{\\rtf": "an RTF file",
}


class Source:
    """A text file or a workbook to read from. Any other file raises `UsageError`."""

    def __init__(self, path: str | PathLike[str], encoding: str | None = None) -> None:
        self._name = str(path)
        self._given_encoding = encoding
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            cause = "is not a regular file" if self.path.exists() else "does not exist"
            raise UsageError(f"{self} {cause}. Give the path of a file.")
        try:
            with self.path.open("rb") as file:
                start = file.read(16)
        except OSError as error:
            raise UsageError(f"{self} can't be read: {error.strerror}.") from None
        for signature, kind in _OTHER_FORMATS.items():
            if start.startswith(signature):
                raise UsageError(f"{self} is {kind}. Save it as plain text, CSV or XLSX.")
        self.is_workbook = start.startswith(b"PK\x03\x04")

    def __str__(self) -> str:
        return self._name

    @property
    def is_json(self) -> bool:
        suffix = self.path.suffix.lower()
        if suffix in (".csv", ".tsv"):
            return False
        return suffix in (".json", ".jsonl", ".ndjson") or self.start().startswith(("{", "["))

    @property
    def encoding_notes(self) -> list[str]:
        """A note for the user if an encoding other than UTF-8 was detected."""
        if self.is_workbook or self._given_encoding or self._encoding == "utf-8":
            return []
        return [
            f"{self} is not UTF-8, and was read as {self._encoding}. If characters look wrong, "
            "save it as UTF-8, or name its encoding (--encoding)."
        ]

    def start(self) -> str:
        """Return the beginning of the text, without leading white space."""
        return next(self._chunks(4096), "").lstrip()

    def text(self, limit: int) -> str:
        """Return all of the text. A file of more than `limit` bytes is refused."""
        self.require_size_within(limit)
        return "".join(self._chunks(_BLOCK_CHARACTERS))

    def lines(self) -> Iterator[str]:
        """Yield each line with a plain newline, whatever line ends the file has."""
        for number, line in enumerate(self._chunks(MAX_LINE_CHARACTERS + 1, by_line=True), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise UsageError(
                    f"{self}, line {number}: longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters. Put each row on a line of its own."
                )
            yield line

    def require_size_within(self, limit: int) -> None:
        if self.path.stat().st_size > limit:
            raise UsageError(
                f"{self} is larger than the limit of {limit // 10**6} MB. Split it into parts."
            )

    def _chunks(self, size: int, *, by_line: bool = False) -> Iterator[str]:
        try:
            with self.path.open(encoding=self._encoding) as file:
                while piece := file.readline(size) if by_line else file.read(size):
                    # Files that were joined have a byte-order mark at the start of each part.
                    yield piece.removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            raise UsageError(
                f"{self} is not text in the encoding {self._encoding}. Save it as UTF-8."
            ) from None

    @cached_property
    def _encoding(self) -> str:
        if self._given_encoding:
            try:
                return codecs.lookup(self._given_encoding).name
            except LookupError:
                raise UsageError(f"There is no encoding {self._given_encoding!r}.") from None
        return detect_encoding(self.path.read_bytes())


def detect_encoding(content: bytes, *, is_html: bool = False) -> str:
    from bs4.dammit import UnicodeDammit

    # An empty file would make the library log a warning.
    decoded = UnicodeDammit(
        content or b"\n",
        is_html=is_html,
        user_encodings=["utf-8"],
        exclude_encodings=_UNLIKELY_ENCODINGS,
    )
    return decoded.original_encoding or "utf-8"
