"""Gives the rest of this library the parts of a reference store that apps don't use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt._failures import FailureSignal
from guardrails_gt.references.editing import apply_changes
from guardrails_gt.references.lookup import Lookup
from guardrails_gt.references.tables import SCHEMA, VERSIONS, Event, read_events, read_versions
from guardrails_gt.types import Reference


class Backend:
    """The internal interface of a `ReferenceStore`. Get it with `backend_of(store)`.

    `lookup` finds references for checks, from memory. `failures` reports each time that it could
    not be refreshed. The methods go to `database`, so they don't belong on the path of a request.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.database = Database(location, SCHEMA)
        self.failures = FailureSignal()
        self.lookup = Lookup(self.database, self.failures)

    def approved_ids(self, limit: int) -> list[str]:
        """Return the ids of at most `limit` approved references."""
        query = sa.select(VERSIONS.c.id).where(VERSIONS.c.status == "approved").limit(limit)
        with self.database.reading() as connection:
            return list(connection.scalars(query))

    def versions(self) -> list[Reference]:
        """Return every version of every reference, by id and then oldest first."""
        with self.database.reading() as connection:
            return read_versions(connection)

    def events(self, id: str) -> list[Event]:
        """Return each change of a reference's status, oldest first."""
        with self.database.reading() as connection:
            return read_events(connection, id)

    def apply(
        self,
        *,
        additions: Sequence[Reference] = (),
        approvals: Sequence[tuple[str, int]] = (),
        withdrawals: Sequence[tuple[str, int]] = (),
        by: str | None = None,
    ) -> list[Reference]:
        """Make all these changes or none, and return the added versions.

        An addition becomes its id's next version. An approval or withdrawal names a draft.
        """
        with self.writing() as connection:
            return apply_changes(
                connection, additions, approvals, (), by, lambda done: None, withdrawals=withdrawals
            )

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Open a transaction whose changes this process's next check will see."""
        with self.database.writing() as connection:
            yield connection
        self.lookup.mark_changed()
