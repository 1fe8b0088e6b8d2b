"""Backups: each is one SQLite file, a copy of the log with the few small files that the log does not hold."""
