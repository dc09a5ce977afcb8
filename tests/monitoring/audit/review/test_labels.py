import csv
import json
import shutil
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from guardrails_gt import AuditLog, UsageError
from guardrails_gt.monitoring.audit.review.tables import SCHEMA
from tests.support.outcomes import blocked, passed, retried, write
from tests.support.postgres import PASSWORD

FORMATS = Path(__file__).with_name("formats")


def test_every_change_of_a_label_is_kept(database_url):
    with AuditLog(database_url) as log:
        assert log.labels() == []
        log(call := retried())
        first, last = (each.id for each in call.attempts)
        log.label(first, "drifted", by="lead")
        log.label(first, "adherent", by="owner", note=" The fee did rise. ")
        log.label(last, "drifted", by="owner")
    log = AuditLog(database_url)
    assert [each[1:4] for each in log.labels(first)] == [
        ("drifted", "lead", None),
        ("adherent", "owner", "The fee did rise."),
    ]
    assert len(log.labels()) == 3
    assert list(log.read()) == [call]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"check_id": "typo"}, "no check 'typo'"),
        ({"check_id": None}, "must be text"),
        ({"label": "fine"}, "adherent, drifted"),
        ({"by": " "}, "blank"),
        ({"note": "x" * 2_001}, "Shorten"),
        ({"note": "a\0"}, "not text"),
    ],
)
def test_a_wrong_label_is_refused_with_the_cause(change, message):
    log = AuditLog(":memory:")
    (call,) = write(log, blocked())
    with pytest.raises(UsageError, match=message):
        log.label(**{"check_id": call.result.id, "label": "adherent", "by": "lead", **change})
    assert log.labels() == []


def test_a_label_and_its_note_expire_with_the_outcome(database_url):
    log = AuditLog(database_url)
    old, new = write(log, blocked(days_ago=31), blocked())
    log.label(old.result.id, "adherent", by="lead", note="About kim@mail.example")
    log.label(new.result.id, "adherent", by="lead")
    assert [each.check_id for each in AuditLog(database_url, retention="30d").labels()] == [
        new.result.id
    ]
    assert "://" in database_url or b"kim@" not in Path(database_url).read_bytes()


def test_a_log_from_before_labels_takes_them_and_stays_in_the_format_that_old_workers_write(
    tmp_path,
):
    log = AuditLog(shutil.copy(FORMATS.parents[1] / "formats/1.sqlite", tmp_path))
    (before,) = log.read()
    log.label(before.attempts[0].id, "drifted", by="lead")
    assert list(log.read()) == [before]
    with log._database.reading() as connection:
        assert connection.exec_driver_sql("SELECT * FROM guardrails_gt_audit_format").all() == [
            ("1",)
        ]


@pytest.mark.parametrize("number", range(1, SCHEMA.format + 1))
def test_the_labels_of_each_released_format_open_whole(number, tmp_path):
    log = AuditLog(shutil.copy(FORMATS / f"{number}.sqlite", tmp_path))
    (call,) = log.read()
    log.label(call.attempts[0].id, "drifted", by="owner")
    assert [each[1:4] for each in log.labels()] == [
        ("adherent", "lead", "The fee did rise."),
        ("drifted", "owner", None),
    ]


def test_a_role_that_writes_outcomes_needs_no_new_rights(postgres_url):
    owner, role = AuditLog(postgres_url), f"worker_{uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    worker = AuditLog(postgres_url.replace("tests:", f"{role}:"), retention="30d")
    (old,) = write(owner, blocked(days_ago=31))
    owner.label(old.result.id, "adherent", by="lead")
    (new,) = write(worker, retried())
    owner.label(new.attempts[0].id, "drifted", by="lead")
    assert [each.label for each in owner.labels()] == ["drifted"]


def test_the_export_has_the_labels_the_action_the_reasons_and_the_metadata(cli):
    log = AuditLog("audit.db")
    _, twin, _, again = write(log, blocked(), blocked(metadata={"app": "é"}), passed(), retried())

    def exported(*options):
        Path("rows.csv").unlink(missing_ok=True)
        assert cli("report", "audit.db", "--json", "--export", "rows.csv", *options).status == 0
        with Path("rows.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    assert [row["logged_action"] for row in exported()] == ["block", "allow", "retry"]
    log.label(twin.result.id, "adherent", by="lead", note="=1+1")
    log.label(again.result.id, "drifted", by="lead")
    first, second = exported("--labelled")
    assert (first["label"], first["labelled_by"], first["label_note"]) == (
        "adherent",
        "lead",
        "'=1+1",
    )
    assert "contradicted: “A label costs $9.”" in first["logged_reasons"]
    assert json.loads(first["metadata"]) == {"app": "é"}
    assert (second["id"], second["label"]) == (again.result.id, "drifted")
    assert {row["logged_action"] for row in exported("--action", "block")} == {"block"}
    assert exported("--action", "replace") == []
    assert cli("report", "audit.db", "--action", "block").status == 2
