"""Studies of change: their design, their sessions, arms and covariates, and coordinators' notes."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"
_PERSONAL = "arm", "site", "covariates", "device_state", "summary"


def upgrade() -> None:
    for column in (
        sa.Column("contact", sa.Text(), nullable=False, server_default=""),
        sa.Column("tasks", sa.Text(), nullable=False, server_default="[]"),
        sa.Column("baseline_sessions", sa.Integer(), nullable=False, server_default="7"),
        sa.Column("listening", sa.Boolean(), nullable=False, server_default=sa.true()),
        sa.Column("days", sa.Integer(), nullable=True),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("form_hash", sa.String(length=64), nullable=True),
    ):
        op.add_column("studies", column)
    for name in _PERSONAL:
        op.add_column("participants", sa.Column(name, sa.Text(), nullable=True))
    session_records = op.create_table(
        "session_records",
        sa.Column("participant_id", sa.String(length=32), nullable=False),
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("baseline", sa.String(length=32), nullable=False),
        sa.Column("received_day", sa.Integer(), nullable=False),
        sa.Column("consent", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("filled", sa.Integer(), nullable=True),
        sa.Column("needed", sa.Integer(), nullable=True),
        sa.Column("conditions_changed", sa.Boolean(), nullable=True),
        sa.Column("change", sa.LargeBinary(), nullable=True),
        sa.Column("lasting", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["participant_id"], ["participants.id"]),
        sa.PrimaryKeyConstraint("participant_id", "id"),
    )
    op.create_index("session_records_by_time", "session_records", ["participant_id", "day", "position", "id"])
    notes = op.create_table(
        "notes",
        sa.Column("participant_id", sa.String(length=32), nullable=False),
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("written_at", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("flags", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["participant_id"], ["participants.id"]),
        sa.PrimaryKeyConstraint("participant_id", "id"),
    )
    if op.get_bind().dialect.name == "postgresql":
        personal = {table.name: table.columns.keys() for table in (session_records, notes)}
        for table, names in (personal | {"participants": list(_PERSONAL)}).items():
            changes = (f'ALTER "{name}" SET STATISTICS 0' for name in names)
            op.execute(f"ALTER TABLE {table} {', '.join(changes)}")
