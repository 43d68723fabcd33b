"""The database knows its folder of withdrawals, and keeps no traces of those who withdrew."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "withdrawal_folder",
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("database", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        _forget_statistics(connection, "participants")
        _forget_statistics(connection, "records")
        _forget_statistics(connection, "rates")
    elif connection.scalar(sa.text("SELECT count(withdrawn_at) FROM participants")):
        # Asks the next `Database.scrub` to rewrite the file.
        op.execute("PRAGMA user_version=1")


def _forget_statistics(connection: sa.Connection, table: str) -> None:
    """ANALYZE copies sample values into pg_stats, where no DELETE reaches them.

    Giving a column the type that it has drops its statistics, and needs neither a rewrite nor a superuser.
    """
    changes = [
        f"ALTER {column['name']} {change}"
        for column in sa.inspect(connection).get_columns(table)
        for change in (f"TYPE {column['type'].compile(connection.dialect)}", "SET STATISTICS 0")
    ]
    op.execute(f"ALTER TABLE {table} {', '.join(changes)}")
