"""The database: tables' base, transactions, migrations."""
