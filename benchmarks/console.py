"""Times each page of the console at a million outcomes and 50,000 references, and at 1,000 and 20.

    python -m benchmarks.console [SMALL_URL LARGE_URL]

The URLs are two empty PostgreSQL databases. Without them it uses SQLite, and 3 GB of disk. A
thousand outcomes are logged and indexed as usual. For the large log, SQL then copies them with
their index, and makes up the totals. No reference is embedded, since no page needs that.
"""

import logging
import random
import re
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from itertools import product

import sqlalchemy as sa
from prometheus_client import CollectorRegistry
from starlette.testclient import TestClient

from benchmarks.common import seconds
from guardrails_gt import AuditLog, Guard, Outcome, Reference, ReferenceStore
from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.console.app import create_app
from guardrails_gt.console.demo import TRAFFIC
from guardrails_gt.console.workspace import Workspace
from guardrails_gt.monitoring.audit.log import database_of
from guardrails_gt.monitoring.audit.review import search, totals
from guardrails_gt.monitoring.audit.review.indexer import Indexer
from guardrails_gt.monitoring.audit.review.tables import COUNTS
from guardrails_gt.references.store import backend_of
from guardrails_gt.testing import ScriptedJudge
from tests.support.outcomes import blocked, passed, uncovered, write

SEEDS, COPIES, DAYS, REFERENCES, TOPICS, RUNS = 1_000, 1_000, 30, 50_000, 20_000, 11
LOCAL = "http://localhost"
STEP_SECONDS = DAYS * 86_400 // COPIES
PAGES = """/ /?days=90 /review /review?show=sample /review?show=all&label=any /review?label=drifted
/review?q=shipping /review?q=nowhere /review?q=waterproof+paypal&show=all
/review?reference=r1&days=7 /review/{check}
/answers /answers?show=drafts /answers?q=shipping /answers?q=nowhere /answer?id=r1
/answer/edit?id=r1&check={check} /answers/import /answers/problems /preview /gaps /gaps?days=90
/gaps?show=handled /try?check={check} /try?id=r1""".split()


def reference(number: int) -> Reference:
    row = TRAFFIC[number % len(TRAFFIC)]
    status = "draft" if number % 10 == 9 else "approved"
    question = f"{row['question']} Plan {number}"
    return Reference(id=f"r{number}", questions=question, answer=row["response"], status=status)


def seed(number: int, days_ago: float) -> Outcome:
    row = random.Random(number).choice(TRAFFIC)
    if number % 10 == 0:
        return uncovered(row["question"], row["response"], days_ago=days_ago)
    make = blocked if number % 10 == 1 else passed
    fields = {"days_ago": days_ago, "metadata": {"conversation_id": number // 4}}
    return make(row["response"], row["question"], reference(number % 20), **fields)


def multiply(connection: sa.Connection) -> None:
    """Copy the seeds into each earlier stretch of the month, and add references and topics."""
    is_sqlite = connection.dialect.name == "sqlite"

    def run(statement: str) -> None:
        connection.execute(sa.text(statement.replace("@", "guardrails_gt_")))

    def numbers(name: str, count: int) -> None:
        rows = f"WITH RECURSIVE r(n) AS (SELECT {count} UNION ALL SELECT n - 1 FROM r WHERE n > 1)"
        run(f"CREATE TEMP TABLE {name} AS {rows} SELECT CAST(n AS bigint) AS n FROM r")

    def copy(table: str, columns: str, own: str = "") -> None:
        run(f"CREATE TEMP TABLE seeds AS SELECT {own or '*'} FROM {table}")
        target = f"{table} ({own})" if own else table
        run(f"INSERT INTO {target} SELECT {columns} FROM copies CROSS JOIN seeds")
        run("DROP TABLE seeds")

    numbers("copies", COPIES - 1)
    numbers("names", REFERENCES)
    run("DROP TRIGGER @review_queue" + " ON @outcomes" * (not is_sqlite))
    back = f"n * {STEP_SECONDS * 1000 << search.SPARE_BITS}"
    at = f"at - n * interval '{STEP_SECONDS} seconds'"
    # Each copy gets two terms of its own, as a check's id gives a real entry.
    own = "(rowid / 1024 + n * 7919) % 1099511627776"
    terms = f"terms || ARRAY[{own}, {own} + 1]"
    if is_sqlite:
        at = f"datetime(at, (-n * {STEP_SECONDS}) || ' seconds') || '.000000'"
        terms = f"terms || printf(' %x %x', {own}, {own} + 1)"
    rest = "first_status, first_score, metadata, attempts"
    copy("@outcomes", f"n || '-' || id, {at}, guard, action, n || '-' || check_id, {rest}")
    copy("@review_entries", f"position - {back}, n || '-' || outcome_id, label, topic")
    copy("@review_terms", f"rowid - {back}, {terms}", own="rowid, terms")
    label = "label, labelled_by, note, at"
    copy("@labels", f"number + n * {SEEDS}, n || '-' || outcome_id, n || '-' || check_id, {label}")
    days = [day.isoformat() for day in totals.days_of(DAYS, totals.today())]
    run("DELETE FROM @review_totals WHERE kind = 'reference'")
    run(f"UPDATE @review_totals SET {', '.join(f'{c} = {c} * {COPIES}' for c in COUNTS)}")
    counts = ", ".join(["9, 9", *["n % 7"] * (len(COUNTS) - 2)])
    for period, guard in product(
        [*days[-3:], *(f"last {n}" for n in totals.SPANS)], ("", "default")
    ):
        rows = f"INSERT INTO @review_totals SELECT '{period}', '{guard}'"
        run(f"{rows}, 'reference', 'r' || n, {counts} FROM names")
        run(f"{rows}, 'topic', 't' || n, {counts} FROM names WHERE n <= {TOPICS}")
    for day in days[:-1]:
        rows = f"INSERT INTO @review_totals SELECT '{day}', '', 'all', '', {counts} FROM names"
        run(f"{rows} WHERE n = 1 ON CONFLICT DO NOTHING")
    newest = "(SELECT max(at) FROM @outcomes)"
    topics = f"SELECT 't' || n, {newest} FROM names WHERE n <= {TOPICS}"
    run(f"INSERT INTO @review_topics (id, last_seen) {topics}")
    if not is_sqlite:
        run("SELECT gin_clean_pending_list('@review_search')")
        run("ANALYZE")


def console(url: str, *, is_large: bool) -> tuple[TestClient, str]:
    store, log = ReferenceStore(url), AuditLog(url)
    backend_of(store).apply(additions=[*map(reference, range(REFERENCES if is_large else 20))])
    span = timedelta(seconds=STEP_SECONDS) / timedelta(days=1) if is_large else DAYS
    calls = write(log, *(seed(number, span * number / SEEDS) for number in range(SEEDS)))
    indexer, started = Indexer(database_of(log)), time.process_time()
    indexer.catch_up()
    print(f"indexing {SEEDS:,} outcomes: {time.process_time() - started:.1f} s of CPU", flush=True)
    for call in calls[11::40]:
        log.label(call.result.id, "drifted", by="benchmark")
    if is_large:
        with database_of(log).writing() as connection:
            multiply(connection)
    guard = Guard(store, judge=ScriptedJudge("supported"), registry=CollectorRegistry())
    workspace, started = Workspace(lambda: guard, lambda: log), time.process_time()
    count = workspace.answers().counts["current"]
    print(
        f"listing {count:,} references at the start: {time.process_time() - started:.1f} s of CPU"
    )
    app = create_app(workspace, ConsoleSettings())
    client = TestClient(app, LOCAL, headers={"Origin": LOCAL}, follow_redirects=False)
    return client, calls[1].result.id


def send(client: TestClient, check: str, page: str) -> None:
    if page == "label a reply":
        answer = client.post(f"/review/{check}", data={"verdict": "adherent"})
    elif page == "edit, save, approve and show":
        start = re.search(r'name="start" value="(\d+)"', client.get("/answer/edit?id=r2").text)[1]
        form = {"id": "r2", "start": start, "questions": "Fee?", "answer": f"It is ${start}."}
        answer = client.post("/answer/edit", data=form, follow_redirects=True)
        shown = dict(re.findall(r'name="(id|version|seen)" value="(\w+)"', answer.text))
        answer = client.post("/answer/approve", data=shown, follow_redirects=True)
    else:
        answer = client.get(page.format(check=check))
    assert answer.status_code in (200, 303), (page, answer.text)


def main() -> None:
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        small_url, large_url = sys.argv[1:] or (f"{folder}/small.db", f"{folder}/large.db")
        both = console(small_url, is_large=False), console(large_url, is_large=True)
        for page in (*PAGES, "label a reply", "edit, save, approve and show"):
            # The two take turns, so that whatever else the machine does slows both alike.
            runs = [[seconds(send, *each, page) for each in both] for _ in range(RUNS)]
            small, large = (statistics.median(times) * 1000 for times in zip(*runs, strict=True))
            print(
                f"{large / small:5.2f} times  {small:5.0f} ms {large:5.0f} ms  {page}", flush=True
            )


if __name__ == "__main__":
    main()
