"""Versions of references, their changes of status, and the cache of vectors."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "guardrails_gt_references",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("questions", sa.JSON, nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("scope", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("approved_by", sa.Text),
        sa.Column("approved_at", sa.DateTime(timezone=True)),
        sa.Column("must_include", sa.JSON, nullable=False),
        sa.Column("equivalence", sa.Text, nullable=False),
        sa.Column("threshold", sa.Double),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("metadata", sa.JSON, nullable=False),
    )
    op.create_index(
        "guardrails_gt_one_approved_version",
        "guardrails_gt_references",
        ["id"],
        unique=True,
        sqlite_where=sa.text("status = 'approved'"),
        postgresql_where=sa.text("status = 'approved'"),
    )
    op.create_table(
        "guardrails_gt_reference_events",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False, index=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("changed_by", sa.Text),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "guardrails_gt_reference_vectors",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("vectors", sa.LargeBinary, nullable=False),
    )
