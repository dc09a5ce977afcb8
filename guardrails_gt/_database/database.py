"""Opens a database, migrates it, runs transactions, and explains its errors."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zlib import crc32

import sqlalchemy as sa
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError, StatementError

from guardrails_gt._database.url import describe, hide_secrets, parse_url
from guardrails_gt._forks import call_in_child, fork_safe_lock
from guardrails_gt.errors import StoreError, UsageError

LOCK_WAIT_SECONDS = 60.0
# libpq's defaults wait for a vanished server for hours. The URL's own options win over these.
_POSTGRES_OPTIONS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# Set in each transaction, because PgBouncer hands a session from one client to the next. In another
# zone the last day of 9999 ends in a year that Python lacks, psycopg reads only ISO dates, and a
# server may be set to round floats. A server's own, lower limit on waiting for a lock stays.
_POSTGRES_SETTINGS = """
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO';
SET LOCAL extra_float_digits = 3;
SELECT set_config('lock_timeout', '{milliseconds}ms', true)
WHERE current_setting('lock_timeout')::interval NOT BETWEEN '1ms' AND '{milliseconds}ms'
"""
_LOCK_NOT_AVAILABLE = "55P03"
# The classes of SQLSTATE for a value past one of the server's limits, and for a trigger's refusal.
_REFUSED_VALUE = ("54", "P0")


class DatabaseUnavailable(StoreError):
    """The database is down, busy, full or set up wrongly. The same request may succeed later."""


@dataclass(frozen=True)
class Schema:
    """The tables of the store or of the audit log. Several schemas can share a database.

    `migrations` is a folder of Alembic scripts with the revisions "1", "2" and so on, up to
    `format`. `title` is what messages call the tables' owner.
    """

    name: str
    title: str
    migrations: Path
    format: int

    @property
    def format_table(self) -> str:
        return f"guardrails_gt_{self.name}_format"


class UtcTime(sa.TypeDecorator[datetime]):
    """A column of times that are always stored as UTC, because SQLite keeps no time zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Database:
    """Opens `location`, and creates or upgrades the schema's tables.

    It can be shared between threads and with forked children. When the database refuses something,
    the `StoreError` holds no password and no statement.
    """

    def __init__(
        self, location: str | os.PathLike[str], schema: Schema, *, create: bool = True
    ) -> None:
        self._url = parse_url(location)
        self._schema = schema
        self._closed = False
        self._added: set[Schema] = set()
        self.location = describe(self._url)
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        self.in_memory = self.is_sqlite and self._url.database is None
        self._engine = self._create_engine()
        # A child that inherits an open SQLite transaction finds the file locked for good.
        self._lock = fork_safe_lock()
        weakref.finalize(self, self._engine.dispose).atexit = False
        if not self.is_sqlite:
            call_in_child(self._forget_connections)
        file = self._url.database if self.is_sqlite and not self._url.query else None
        stored = 0
        if create or file is None or Path(file).exists():
            with self.reading() as connection:
                stored = self._stored_format(connection, schema)
        if not stored and not create:
            raise UsageError(f"There is no {schema.title} at {self.location}. Check the location.")
        if stored != schema.format:
            with self.writing() as connection:
                self._migrate(connection, schema)

    def add_schema(self, schema: Schema) -> None:
        """Create or upgrade further tables, whose format is counted apart from the first ones'."""
        if schema in self._added:
            return
        with self.reading() as connection:
            stored = self._stored_format(connection, schema)
        if stored != schema.format:
            with self.writing() as connection:
                self._migrate(connection, schema)
        self._added.add(schema)

    def has_schema(self, schema: Schema) -> bool:
        """Return whether `add_schema` was ever called for this schema, by any process."""
        if schema in self._added:
            return True
        with self.reading() as connection:
            return bool(self._stored_format(connection, schema))

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Open a transaction that sees one state of the database."""
        return self._transaction(LOCK_WAIT_SECONDS, writes=False)

    @contextmanager
    def writing(self, *, wait_seconds: float | None = None) -> Iterator[sa.Connection]:
        """Open a transaction that commits at the end. Only one process writes at a time.

        It waits for other writers for `wait_seconds`, by default `LOCK_WAIT_SECONDS`, and then
        fails.
        """
        with self._transaction(wait_seconds or LOCK_WAIT_SECONDS, writes=True) as connection:
            # A newer release may have upgraded the database since this one opened it.
            for schema in (self._schema, *self._added):
                self._stored_format(connection, schema)
            yield connection

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._engine.dispose()

    def require_open(self) -> None:
        if self._closed:
            raise StoreError(f"The {self._schema.title} is closed. Open a new one.")

    @contextmanager
    def _transaction(self, wait_seconds: float, *, writes: bool) -> Iterator[sa.Connection]:
        with self._lock if self.is_sqlite else nullcontext():
            self.require_open()
            try:
                with self._engine.begin() as connection:
                    for statement in self._opening_statements(round(wait_seconds * 1000), writes):
                        connection.exec_driver_sql(statement)
                    yield connection
            except SQLAlchemyError as error:
                raise self._plain_error(error) from None

    def _opening_statements(self, milliseconds: int, writes: bool) -> list[str]:
        if self.is_sqlite:
            begin = "BEGIN IMMEDIATE" if writes else "BEGIN"
            return [f"PRAGMA busy_timeout = {milliseconds}", begin]
        settings = _POSTGRES_SETTINGS.format(milliseconds=milliseconds)
        if writes:
            key = crc32(self._schema.format_table.encode())
            return [settings, f"SELECT pg_advisory_xact_lock({key})"]
        return [f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {settings}"]

    def _create_engine(self) -> sa.Engine:
        if not self.is_sqlite:
            url = self._url.set(query={**_POSTGRES_OPTIONS, **self._url.query})
            return sa.create_engine(
                url,
                pool_size=2,
                pool_pre_ping=True,
                hide_parameters=True,
                isolation_level="READ COMMITTED",
                # Prepared statements break behind PgBouncer.
                connect_args={"prepare_threshold": None, "client_encoding": "UTF8"},
            )
        return sa.create_engine(
            self._url,
            # A connection to a file must not cross a fork, and opening one costs next to nothing.
            poolclass=sa.StaticPool if self.in_memory else sa.NullPool,
            hide_parameters=True,
            connect_args={"isolation_level": None, "check_same_thread": False},
        )

    def _forget_connections(self) -> None:
        # They belong to the parent process, which goes on using them.
        self._engine.dispose(close=False)

    def _stored_format(self, connection: sa.Connection, schema: Schema) -> int:
        if not sa.inspect(connection).has_table(schema.format_table):
            return 0
        stored = connection.scalar(sa.text(f"SELECT version_num FROM {schema.format_table}")) or "0"
        if not stored.isdecimal() or int(stored) > schema.format:
            raise StoreError(
                f"The {schema.title} at {self.location} has format {stored}, which is newer than "
                f"this release can read (up to {schema.format}). Upgrade guardrails-gt."
            )
        return int(stored)

    def _migrate(self, connection: sa.Connection, schema: Schema) -> None:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations
        from alembic.script import ScriptDirectory

        scripts = ScriptDirectory(schema.migrations, version_locations=[schema.migrations])
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.format_table}
        )
        with _alembic_lock, Operations.context(context):
            for number in range(self._stored_format(connection, schema) + 1, schema.format + 1):
                scripts.get_revision(str(number)).module.upgrade()
            context.stamp(scripts, str(schema.format))

    def _plain_error(self, error: SQLAlchemyError) -> StoreError | UsageError:
        original = getattr(error, "orig", None) or error
        cause = hide_secrets(str(original).strip().partition("\n")[0], self._url).rstrip(".")
        title = self._schema.title
        if getattr(original, "sqlite_errorname", None) == "SQLITE_NOTADB":
            return UsageError(f"{self.location} is not a database, so it can't hold the {title}.")
        state = getattr(original, "sqlstate", None) or ""
        bad_value = (
            isinstance(error, DataError | IntegrityError)
            or (isinstance(error, StatementError) and not isinstance(error, DBAPIError))
            or state.startswith(_REFUSED_VALUE)
        )
        if bad_value:
            return StoreError(f"The {title} at {self.location} refused a value: {cause}.")
        if self.is_sqlite:
            remedy = (
                "Check that its folder exists and can be written, "
                "and that no other program holds it."
            )
        elif state == _LOCK_NOT_AVAILABLE:
            remedy = "Another connection holds a lock on it. Try again, or find it in pg_locks."
        else:
            remedy = "Check the URL, the role's rights, and that the server is running."
        return DatabaseUnavailable(
            f"The {title} at {self.location} can't be used: {cause}. {remedy}"
        )


# Alembic's `op` is one object for the whole process.
_alembic_lock = threading.Lock()


def _replace_alembic_lock() -> None:
    global _alembic_lock
    _alembic_lock = threading.Lock()


call_in_child(_replace_alembic_lock)
