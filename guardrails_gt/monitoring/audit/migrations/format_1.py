"""One row for each guarded call."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "guardrails_gt_outcomes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("guard", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("check_id", sa.Text, nullable=False, index=True),
        sa.Column("first_status", sa.Text, nullable=False),
        sa.Column("first_score", sa.Double),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("attempts", sa.JSON, nullable=False),
    )
    op.create_index("guardrails_gt_outcomes_in_order", "guardrails_gt_outcomes", ["at", "id"])
