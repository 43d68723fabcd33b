"""The tables of the device's one SQLite file. The ledger and the queue can so change in one transaction."""

FILE = "device.db"
# No statement on the device needs more than SQLite 3.12, as Python uses whichever the system has.
_VERSION_1 = (
    """CREATE TABLE enrolment (
        link TEXT NOT NULL, model TEXT NOT NULL, epsilon REAL, withdrawing INTEGER NOT NULL DEFAULT 0,
        last_contact REAL, not_before REAL NOT NULL DEFAULT 0)""",
    "CREATE TABLE ledger (budget INTEGER, spent INTEGER NOT NULL, closed_until INTEGER NOT NULL)",
    "INSERT INTO ledger VALUES (NULL, 0, 0)",
    """CREATE TABLE sessions (
        period_start INTEGER, task TEXT, windows INTEGER NOT NULL, total BLOB NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (period_start, task))""",
    "CREATE TABLE windows (period_start INTEGER, task TEXT, rows BLOB NOT NULL, starts BLOB NOT NULL)",
    """CREATE TABLE queue (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, rejection TEXT, record BLOB NOT NULL)""",
    "CREATE TABLE queue_size (bytes INTEGER NOT NULL, max_bytes INTEGER NOT NULL)",
    "INSERT INTO queue_size VALUES (0, 50000000)",
    """CREATE TRIGGER queued AFTER INSERT ON queue
        BEGIN UPDATE queue_size SET bytes = bytes + length(new.record); END""",
    """CREATE TRIGGER removed AFTER DELETE ON queue
        BEGIN UPDATE queue_size SET bytes = bytes - length(old.record); END""",
)
_VERSION_2 = (
    "ALTER TABLE enrolment ADD COLUMN clock_error REAL NOT NULL DEFAULT 0",
    "ALTER TABLE ledger ADD COLUMN sent_until INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE ledger ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0",
    # Version 1 did not note which of its queued records had been tried, so all count as sent.
    "UPDATE ledger SET sent_until = closed_until WHERE spent > 0",
    "UPDATE ledger SET confirmed = (SELECT count(last_contact) FROM enrolment)",
    """CREATE TABLE unsent (
        id TEXT NOT NULL, cost INTEGER NOT NULL,
        period_start INTEGER NOT NULL, period_end INTEGER NOT NULL)""",
    "CREATE TABLE recordings (digest BLOB PRIMARY KEY, period_start INTEGER NOT NULL)",
)
_VERSION_3 = (
    "ALTER TABLE enrolment ADD COLUMN description TEXT",
    "ALTER TABLE enrolment ADD COLUMN joining_id TEXT",
    "ALTER TABLE enrolment ADD COLUMN closed INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE baselines (task TEXT PRIMARY KEY, baseline TEXT NOT NULL, last_day TEXT NOT NULL)",
    "CREATE TABLE days (day TEXT PRIMARY KEY, records INTEGER NOT NULL)",
)
_VERSION_4 = ("CREATE TABLE voice (model TEXT NOT NULL, embeddings BLOB NOT NULL, voice TEXT)",)
_VERSION_5 = (
    "ALTER TABLE enrolment ADD COLUMN last_day TEXT",
    "ALTER TABLE enrolment ADD COLUMN spare_links TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE baselines ADD COLUMN days TEXT NOT NULL DEFAULT ''",
    # Earlier versions knew only the last of a baseline's days.
    "UPDATE baselines SET days = last_day",
    "CREATE TABLE drafts (id TEXT PRIMARY KEY, began REAL NOT NULL, until REAL NOT NULL, session TEXT)",
)
_VERSION_6 = (
    "ALTER TABLE enrolment ADD COLUMN agreement TEXT",
    "ALTER TABLE enrolment ADD COLUMN agreement_due INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE enrolment ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE enrolment ADD COLUMN stop_due INTEGER NOT NULL DEFAULT 0",
)
_VERSION_7 = (
    """CREATE TABLE held (
        period_start INTEGER NOT NULL, task TEXT NOT NULL, windows INTEGER NOT NULL,
        rows BLOB NOT NULL, starts BLOB NOT NULL, reason TEXT NOT NULL, too_noisy INTEGER NOT NULL)""",
)
MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3, _VERSION_4, _VERSION_5, _VERSION_6, _VERSION_7)
PERSONAL_TABLES = (
    "queue",
    "sessions",
    "windows",
    "held",
    "recordings",
    "drafts",
    "baselines",
    "days",
    "voice",
)
"""All that was made of the participant's speech, which stopping and withdrawing delete."""
