"""The database: engines, transactions, the event log and migrations."""
