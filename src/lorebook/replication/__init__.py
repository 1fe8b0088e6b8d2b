"""Keeping copies of the log in agreement: sync, teams, backups and erasure."""
