"""The append-only log, from which everything else is derived."""
