"""The state: SQLite tables that are computed from the log, and can be deleted at any time."""
