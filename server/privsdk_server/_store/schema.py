"""The tables as the newest migration leaves them. Times are seconds since 1970, in UTC.

PostgreSQL must keep no statistics of what a withdrawal deletes: give such a column SET STATISTICS 0.
"""

import sqlalchemy as sa

metadata = sa.MetaData()
VALUE_TYPE = "<f8"
"""The type of the numbers in a binary column. NaN is an absent one."""


def _id() -> sa.Column:
    return sa.Column("id", sa.String(32), primary_key=True)


def _reference(table: str, *, primary_key: bool = False, ondelete: str | None = None) -> sa.Column:
    name = {"studies": "study"}.get(table, table.removesuffix("s"))
    target = sa.ForeignKey(f"{table}.id", ondelete=ondelete)
    return sa.Column(f"{name}_id", sa.String(32), target, primary_key=primary_key, nullable=False)


researchers = sa.Table(
    "researchers",
    metadata,
    _id(),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("password_hash", sa.Text, nullable=False),
)

sign_ins = sa.Table(
    "sessions",
    metadata,
    sa.Column("hash", sa.String(64), primary_key=True),
    _reference("researchers", ondelete="CASCADE"),
    sa.Column("expires_at", sa.BigInteger, nullable=False),
)

rates = sa.Table(
    "rates",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.Column("events", sa.Integer, nullable=False),
)

# One row at most. The folder holds a file named by `id`. The others are where the two were last seen.
withdrawal_folder = sa.Table(
    "withdrawal_folder",
    metadata,
    _id(),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("database", sa.Text, nullable=False),
)

# A row never changes. It is not keyed by `hash`, which leaves out the card's basis and threshold:
# one researcher's card must never stand in for another's. A study of change keeps only its measures' card.
models = sa.Table(
    "models",
    metadata,
    _id(),
    sa.Column("registered_by", sa.String(32), sa.ForeignKey("researchers.id", ondelete="SET NULL")),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
    sa.Column("card", sa.Text, nullable=False),
    sa.Column("extractor", sa.LargeBinary, nullable=False),
    sa.Column("head", sa.LargeBinary, nullable=False),
)

studies = sa.Table(
    "studies",
    metadata,
    _id(),
    _reference("models"),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("level", sa.Text, nullable=False),
    sa.Column("listen", sa.Integer, nullable=False),
    sa.Column("every", sa.Integer, nullable=False),
    sa.Column("epsilon", sa.Double),
    sa.Column("period_hours", sa.Integer, nullable=False),
    sa.Column("budget", sa.Double),
    sa.Column("clip", sa.Double),
    sa.Column("cohort", sa.Integer, nullable=False),
    sa.Column("contact", sa.Text, nullable=False),
    sa.Column("tasks", sa.Text, nullable=False),
    sa.Column("baseline_sessions", sa.Integer, nullable=False),
    sa.Column("listening", sa.Boolean, nullable=False),
    sa.Column("days", sa.Integer),
    sa.Column("closed_at", sa.BigInteger),
    # The hash of the form that created it, so that sending the form again creates no second study.
    sa.Column("form_hash", sa.String(64)),
    sa.Column("task_history", sa.Text, nullable=False, server_default="[]"),
    sa.Column("endpoints", sa.Text, nullable=False, server_default=""),
    sa.Column("false_flags", sa.Double, nullable=False, server_default="0.1"),
    # A day. Of several decisions on it, the one with the greatest `delete_set_at` holds: microseconds.
    sa.Column("delete_on", sa.Integer),
    sa.Column("delete_set_at", sa.BigInteger, nullable=False, server_default="0"),
    # The newer measures that it has moved to, each with its card and its day.
    sa.Column("moves", sa.Text, nullable=False, server_default="[]"),
)

members = sa.Table(
    "members",
    metadata,
    _reference("researchers", primary_key=True, ondelete="CASCADE"),
    _reference("studies", primary_key=True),
    # Any change of access ends this grant, and makes another.
    sa.Column("grant_id", sa.String(32), nullable=False, server_default=""),
    sa.Column("role", sa.Text, nullable=False, server_default="owner"),
    sa.Column("site", sa.Text),
    sa.Column("blinded", sa.Boolean, nullable=False, server_default=sa.false()),
)

ended_grants = sa.Table("ended_grants", metadata, _id())

consent_forms = sa.Table(
    "consent_forms",
    metadata,
    _reference("studies", primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("added_at", sa.BigInteger, nullable=False),
)

# Triggers refuse to change or delete a row. It has no foreign key, since it outlives all that it names.
trail = sa.Table(
    "trail",
    metadata,
    sa.Column("study_id", sa.String(32), primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    *(
        sa.Column(name, sa.Text, nullable=False)
        for name in ("actor", "via", "action", "participant_id", "detail")
    ),
    sa.Column("hash", sa.String(64), nullable=False),
)

participants = sa.Table(
    "participants",
    metadata,
    _id(),
    _reference("studies"),
    sa.Column("pseudonym", sa.Text),
    sa.Column("enrolled_at", sa.BigInteger, nullable=False),
    sa.Column("heartbeat_at", sa.BigInteger),
    sa.Column("withdrawn_at", sa.BigInteger),
    sa.Column("arm", sa.Text),
    sa.Column("site", sa.Text),
    sa.Column("covariates", sa.Text),
    sa.Column("device_state", sa.Text),
    sa.Column("summary", sa.Text),
    # A random id from the latest upload, until `summary` has caught up with it.
    sa.Column("pending", sa.String(32)),
    sa.Column("stopped_at", sa.BigInteger),
    sa.UniqueConstraint("study_id", "pseudonym"),
)

# Hashes of the pseudonyms of people who withdrew. No row leads back to a participant's id.
withdrawn_pseudonyms = sa.Table(
    "withdrawn_pseudonyms",
    metadata,
    _reference("studies", primary_key=True),
    sa.Column("hash", sa.String(64), primary_key=True),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", sa.String(64), primary_key=True),
    _reference("participants"),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("revoked_at", sa.BigInteger),
    sa.Column("issued_at", sa.BigInteger),
    sa.Index("tokens_by_participant", "participant_id"),
)

# `content` is the record. The other columns are read off it, so that a page need not parse any.
records = sa.Table(
    "records",
    metadata,
    _reference("participants", primary_key=True),
    _id(),
    sa.Column("period_start", sa.BigInteger, nullable=False),
    sa.Column("period_hours", sa.Integer, nullable=False),
    sa.Column("received_day", sa.Integer, nullable=False),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("speech_seconds", sa.Double),
    sa.Column("reason", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("noise_deviation", sa.Double),
    sa.Column("noisy_coefficients", sa.LargeBinary),
    sa.Column("content", sa.Text, nullable=False),
    sa.Index("records_by_time", "participant_id", "period_start", "id"),
)

# A study of change without noise has these in the place of `records`. Listening is the task "".
session_records = sa.Table(
    "session_records",
    metadata,
    _reference("participants", primary_key=True),
    _id(),
    sa.Column("day", sa.Integer, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("baseline", sa.String(32), nullable=False),
    sa.Column("received_day", sa.Integer, nullable=False),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("filled", sa.Integer),
    sa.Column("needed", sa.Integer),
    sa.Column("conditions_changed", sa.Boolean),
    sa.Column("change", sa.LargeBinary),
    sa.Column("endpoints", sa.Text),
    # Null until the session has been judged.
    sa.Column("lasting", sa.Text),
    sa.Column("content", sa.Text, nullable=False),
    # Null in a record from before studies could move, which is of the study's first measures.
    sa.Column("measures_id", sa.Text),
    sa.Column("redo", sa.Boolean),
    # A later redo has taken its place. Its `change` and `lasting` are then null.
    sa.Column("replaced", sa.Boolean),
    # The study's correlation of one session with the next, when this one was first judged. Null if it
    # lies close to those before it, as daily ones do.
    sa.Column("likeness", sa.Double),
    sa.Index("session_records_by_time", "participant_id", "day", "position", "id"),
)

# `flags` are those that the note acknowledges, as they stood then.
notes = sa.Table(
    "notes",
    metadata,
    _reference("participants", primary_key=True),
    _id(),
    sa.Column("written_at", sa.BigInteger, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("flags", sa.Text, nullable=False),
    # Whether its author was.
    sa.Column("blinded", sa.Boolean, nullable=False, server_default=sa.false()),
)

agreements = sa.Table(
    "agreements",
    metadata,
    _reference("participants", primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    # Whether the device showed the form's text.
    sa.Column("with_text", sa.Boolean, primary_key=True),
    sa.Column("agreed_at", sa.BigInteger, nullable=False),
)

# What a person's sessions up to a day add up to, so that only later ones need be judged. It is a cache.
checkpoints = sa.Table(
    "checkpoints",
    metadata,
    _reference("participants", primary_key=True),
    sa.Column("day", sa.Integer, nullable=False),
    sa.Column("sessions", sa.Integer, nullable=False),
    # A hash of all else that `state` depends on.
    sa.Column("rules", sa.String(64), nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)

clinical_scores = sa.Table(
    "clinical_scores",
    metadata,
    _reference("participants", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)

PERSONAL_TABLES = records, session_records, notes, agreements, checkpoints, clinical_scores
KEPT_AT_WITHDRAWAL = "id", "study_id", "enrolled_at", "withdrawn_at"
"""Every other column of `participants` is emptied."""
