"""Turns a path or an address into SQLAlchemy's URL, and keeps passwords out of messages."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from guardrails_gt._extras import require
from guardrails_gt.errors import UsageError

_IN_MEMORY = URL.create("sqlite")
_SECRET_OPTIONS = ("password", "sslpassword", "oauth_client_secret")
# Taken for a path, a mistyped URL would become a file with the password in its name.
_MEANT_FOR_A_SERVER = re.compile(r"://|^postgres\w*[:+]|:[^/\\]+@|\b(host|dbname|password)\s*=")
_FORMS = "Give a file's path, or postgresql://user:password@host/database"


def parse_url(location: str | os.PathLike[str]) -> URL:
    """Return the URL for a file, ":memory:", or a `sqlite://` or `postgresql://` address."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if not text.strip() or "\0" in text:
        raise UsageError(f"The database's location is missing. {_FORMS}.")
    if not _MEANT_FOR_A_SERVER.search(text):
        return _sqlite(text)
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        url = None
    # After an unescaped "@", the rest of a password would be shown as the host.
    if url is None or (url.username and "@" in f"{url.host}{url.database}{list(url.query)}"):
        raise UsageError(
            f"The database's URL can't be read. {_FORMS}, with any @ in the password written %40."
        )
    backend = url.get_backend_name()
    if backend == "sqlite" and not (url.host or url.username):
        return url if url.query else _sqlite(url.database or ":memory:")
    if backend not in ("postgres", "postgresql"):
        raise UsageError(f"That {backend} URL is not supported. {_FORMS}.")
    require("psycopg", extra="postgres", needed_for="PostgreSQL")
    return url.set(drivername="postgresql+psycopg")


def names_a_database(location: str) -> bool:
    """Tell whether this is a database's URL or a SQLite file, and not some other path."""
    if _MEANT_FOR_A_SERVER.search(location):
        return True
    if not (path := Path(location).expanduser()).is_file():
        return False
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _sqlite(path: str) -> URL:
    if path == ":memory:":
        return _IN_MEMORY
    # Absolute, because a server may change its directory after it starts.
    return URL.create("sqlite", database=str(Path(path).expanduser().absolute()))


def describe(url: URL) -> str:
    """Return the location as messages show it, without a password."""
    if url.get_backend_name() == "sqlite":
        return url.database or ":memory:"
    return url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)


def hide_secrets(text: str, url: URL) -> str:
    """Return a driver's message with the URL's passwords masked."""
    options = (value for name in _SECRET_OPTIONS for value in url.normalized_query.get(name, ()))
    for secret in filter(None, (url.password, *options)):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text
