"""The likeness with which each session of a weekly task is judged."""

import json

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("session_records", sa.Column("likeness", sa.Double(), nullable=True))
    if connection.dialect.name == "postgresql":
        op.execute("ALTER TABLE session_records ALTER likeness SET STATISTICS 0")
    # These were judged without one, which flagged too many. The next reader judges them again.
    people = "(SELECT id FROM participants WHERE study_id = :study)"
    again = (
        f"UPDATE session_records SET lasting = NULL WHERE task = :task AND participant_id IN {people}",
        f"DELETE FROM checkpoints WHERE participant_id IN {people}",
        "UPDATE participants SET pending = id WHERE study_id = :study AND summary IS NOT NULL",
    )
    for study, tasks in connection.execute(sa.text("SELECT id, tasks FROM studies")).all():
        for task in json.loads(tasks):
            if task["every_days"] >= 3:
                for statement in again:
                    connection.execute(sa.text(statement), {"study": study, "task": task["name"]})
