"""Markdown made from the log, for people and hosts to read. Lorebook is its only writer."""
