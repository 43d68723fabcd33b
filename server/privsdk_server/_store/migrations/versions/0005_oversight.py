"""The audit trail, roles, consent forms and agreements, stopping, and a date of deletion."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("studies", sa.Column("delete_on", sa.Integer(), nullable=True))
    op.add_column("studies", sa.Column("delete_set_at", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("participants", sa.Column("stopped_at", sa.BigInteger(), nullable=True))
    op.add_column("notes", sa.Column("blinded", sa.Boolean(), nullable=False, server_default=sa.false()))
    _add_roles()
    _add_consent()
    _add_trail()
    _add_moves()
    _add_results()
    if op.get_bind().dialect.name == "postgresql":
        agreed = ["participant_id", "version", "with_text", "agreed_at"]
        personal = {"participants": ["stopped_at"], "notes": ["blinded"], "agreements": agreed}
        personal["session_records"] = ["measures_id", "redo", "replaced", "endpoints"]
        personal["clinical_scores"] = ["participant_id", "name", "day", "value"]
        personal["checkpoints"] = ["participant_id", "day", "sessions", "rules", "state"]
        for table, columns in personal.items():
            op.execute(f"ALTER TABLE {table} " + ", ".join(f"ALTER {c} SET STATISTICS 0" for c in columns))


def _add_moves() -> None:
    op.add_column("studies", sa.Column("moves", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("session_records", sa.Column("measures_id", sa.Text(), nullable=True))
    op.add_column("session_records", sa.Column("redo", sa.Boolean(), nullable=True))
    op.add_column("session_records", sa.Column("replaced", sa.Boolean(), nullable=True))


def _add_roles() -> None:
    """Everyone who shared a study could do everything, and so becomes an owner."""
    op.add_column("members", sa.Column("grant_id", sa.String(length=32), nullable=False, server_default=""))
    op.add_column("members", sa.Column("role", sa.Text(), nullable=False, server_default="owner"))
    op.add_column("members", sa.Column("site", sa.Text(), nullable=True))
    op.add_column("members", sa.Column("blinded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "ended_grants", sa.Column("id", sa.String(length=32), nullable=False), sa.PrimaryKeyConstraint("id")
    )
    connection = op.get_bind()
    name = sa.text("UPDATE members SET grant_id = :id WHERE study_id = :study AND researcher_id = :member")
    for study, member in connection.execute(sa.text("SELECT study_id, researcher_id FROM members")).all():
        # Not random: an older backup must get the same id, to learn that this access has ended since.
        grant = hashlib.sha256(f"{study} {member}".encode()).hexdigest()[:32]
        connection.execute(name, {"id": grant, "study": study, "member": member})


def _add_consent() -> None:
    op.create_table(
        "consent_forms",
        sa.Column("study_id", sa.String(length=32), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("added_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"]),
        sa.PrimaryKeyConstraint("study_id", "version"),
    )
    op.create_table(
        "agreements",
        sa.Column("participant_id", sa.String(length=32), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("with_text", sa.Boolean(), nullable=False),
        sa.Column("agreed_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["participant_id"], ["participants.id"]),
        sa.PrimaryKeyConstraint("participant_id", "version", "with_text"),
    )


def _add_results() -> None:
    op.add_column("studies", sa.Column("endpoints", sa.Text(), nullable=False, server_default=""))
    op.add_column("studies", sa.Column("false_flags", sa.Double(), nullable=False, server_default="0.1"))
    op.add_column("session_records", sa.Column("endpoints", sa.Text(), nullable=True))
    # Summaries have a new form, and flags a new rule. The next reader makes them again from the sessions.
    op.execute("UPDATE participants SET pending = id, summary = NULL WHERE summary IS NOT NULL")
    op.create_table(
        "checkpoints",
        sa.Column("participant_id", sa.String(length=32), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("sessions", sa.Integer(), nullable=False),
        sa.Column("rules", sa.String(length=64), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["participant_id"], ["participants.id"]),
        sa.PrimaryKeyConstraint("participant_id"),
    )
    op.create_table(
        "clinical_scores",
        sa.Column("participant_id", sa.String(length=32), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["participant_id"], ["participants.id"]),
        sa.PrimaryKeyConstraint("participant_id", "name", "day"),
    )


def _add_trail() -> None:
    texts = "actor", "via", "action", "participant_id", "detail"
    op.create_table(
        "trail",
        sa.Column("study_id", sa.String(length=32), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("hash", sa.String(length=64), nullable=False),
        sa.PrimaryKeyConstraint("study_id", "number"),
    )
    refusal = "'the trail is append-only'"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$BEGIN RAISE EXCEPTION {refusal}; END$$"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trail "
            "FOR EACH STATEMENT EXECUTE PROCEDURE refuse_change()"
        )
        return
    for verb in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER no_{verb} BEFORE {verb} ON trail BEGIN SELECT RAISE(ABORT, {refusal}); END"
        )
