"""Who has withdrawn, which tasks a study has had, when a link was made, and whose summary is out of date."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("studies", sa.Column("task_history", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("tokens", sa.Column("issued_at", sa.BigInteger(), nullable=True))
    op.add_column("participants", sa.Column("pending", sa.String(length=32), nullable=True))
    op.create_table(
        "withdrawn_pseudonyms",
        sa.Column("study_id", sa.String(length=32), nullable=False),
        sa.Column("hash", sa.String(length=64), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"]),
        sa.PrimaryKeyConstraint("study_id", "hash"),
    )
    # Version 3's flags name every measure that they ever had, so each summary is made again.
    op.execute("UPDATE participants SET pending = id WHERE summary IS NOT NULL")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE participants ALTER pending SET STATISTICS 0")
        op.execute("ALTER TABLE withdrawn_pseudonyms ALTER hash SET STATISTICS 0")
