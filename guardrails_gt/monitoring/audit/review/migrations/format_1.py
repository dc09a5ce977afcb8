"""Labels, an index of the outcomes, daily totals, and the topics of uncovered questions.

Triggers queue each new outcome for the index, and delete an outcome's labels with it. They do so
whichever release writes or deletes the outcome.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "1"
down_revision = None

_COUNTS = (
    *("calls", "judged", "drifted", "stopped", "flagged", "uncovered", "errors"),
    *("false_alarms", "true_alarms", "misses", "true_passes", "weight"),
)
_QUEUE = "INSERT INTO guardrails_gt_review_pending (outcome_id, at) VALUES (NEW.id, NEW.at);"
_ON_SQLITE = (
    """CREATE VIRTUAL TABLE guardrails_gt_review_terms
    USING fts5(terms, detail = none, columnsize = 0, tokenize = ascii)""",
    f"""CREATE TRIGGER guardrails_gt_review_queue AFTER INSERT ON guardrails_gt_outcomes
    BEGIN {_QUEUE} END""",
    # SQLite ignores foreign keys unless each connection asks for them.
    """CREATE TRIGGER guardrails_gt_review_forget AFTER DELETE ON guardrails_gt_outcomes BEGIN
    DELETE FROM guardrails_gt_review_pending WHERE outcome_id = OLD.id;
    DELETE FROM guardrails_gt_labels WHERE outcome_id = OLD.id;
    END""",
)
_ON_POSTGRES = (
    # It runs with its owner's rights, so that a role that writes outcomes needs no new ones.
    f"""CREATE FUNCTION guardrails_gt_review_queue() RETURNS trigger LANGUAGE plpgsql
    SECURITY DEFINER AS $$ BEGIN {_QUEUE} RETURN NULL; END $$""",
    "REVOKE ALL ON FUNCTION guardrails_gt_review_queue() FROM PUBLIC",
    """DO $$ BEGIN EXECUTE 'ALTER FUNCTION guardrails_gt_review_queue() SET search_path = '
    || quote_ident(current_schema()) || ', pg_temp'; END $$""",
    """CREATE TRIGGER guardrails_gt_review_queue AFTER INSERT ON guardrails_gt_outcomes
    FOR EACH ROW EXECUTE FUNCTION guardrails_gt_review_queue()""",
)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    op.create_table(
        "guardrails_gt_labels",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("outcome_id", sa.Text, _with_its_outcome(), nullable=False, index=True),
        sa.Column("check_id", sa.Text, nullable=False, index=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("labelled_by", sa.Text, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "guardrails_gt_review_pending",
        sa.Column("outcome_id", sa.Text, _with_its_outcome(), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False, index=True),
    )
    op.create_table(
        "guardrails_gt_review_entries",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("outcome_id", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("label", sa.Text),
        sa.Column("topic", sa.Text),
    )
    op.create_table(
        "guardrails_gt_review_totals",
        *(sa.Column(key, sa.Text, primary_key=True) for key in ("period", "guard", "kind", "name")),
        *(sa.Column(count, sa.BigInteger, nullable=False) for count in _COUNTS),
    )
    op.create_index(
        "guardrails_gt_review_ranking",
        "guardrails_gt_review_totals",
        ["period", "guard", "kind", "weight", "name"],
    )
    op.create_table("guardrails_gt_review_day", sa.Column("day", sa.Date, primary_key=True))
    op.create_table(
        "guardrails_gt_review_topics",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("closed_by", sa.Text),
        sa.Column("closed_at", sa.DateTime(timezone=True), index=True),
        sa.Column("reference", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("vector", sa.LargeBinary),
    )
    if not is_sqlite:
        op.create_table(
            "guardrails_gt_review_terms",
            sa.Column("rowid", sa.BigInteger, primary_key=True, autoincrement=False),
            sa.Column("terms", postgresql.ARRAY(sa.BigInteger), nullable=False),
        )
        op.create_index(
            "guardrails_gt_review_search",
            "guardrails_gt_review_terms",
            ["terms"],
            postgresql_using="gin",
        )
    for statement in _ON_SQLITE if is_sqlite else _ON_POSTGRES:
        op.execute(statement)
    op.execute("INSERT INTO guardrails_gt_review_pending SELECT id, at FROM guardrails_gt_outcomes")


def _with_its_outcome() -> sa.ForeignKey:
    return sa.ForeignKey("guardrails_gt_outcomes.id", ondelete="CASCADE")
