"""The database: its tables, migrations and backups, and the withdrawals that outlive them."""
