"""Remembers what one request leaves for a later one, which may go to another worker."""

import json
import sqlite3
from pathlib import Path
from typing import Any

MAX_BYTES = 64 * 2**20
# Beyond this, one value would push out too many others.
MAX_VALUE_BYTES = 4 * 2**20


class SharedMemory:
    """Keeps the latest `MAX_BYTES` of values in a SQLite file, or with no file in this process.

    It is used on the event loop, so nothing waits for the disk. The file ends with the service.
    """

    def __init__(self, name: str, folder: Path | None) -> None:
        location = ":memory:" if folder is None else folder / f"{name}.sqlite"
        self._database = sqlite3.connect(location, isolation_level=None, check_same_thread=False)
        # `position` counts the bytes written so far, so the oldest rows are a range of it.
        self._database.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE; "
            "CREATE TABLE IF NOT EXISTS kept (position INTEGER PRIMARY KEY, key UNIQUE, value)"
        )

    def get(self, key: str) -> Any:
        query = "SELECT value FROM kept WHERE key = ?"
        rows = self._database.execute(query, [json.dumps(key)]).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, value: Any) -> None:
        row = json.dumps(key), json.dumps(value)
        if (size := sum(map(len, row))) > MAX_VALUE_BYTES:
            return
        position = self._database.execute(
            "REPLACE INTO kept VALUES ((SELECT coalesce(max(position), 0) + ? FROM kept), ?, ?)",
            [size, *row],
        ).lastrowid
        self._database.execute("DELETE FROM kept WHERE position <= ? - ?", [position, MAX_BYTES])

    def close(self) -> None:
        self._database.close()
