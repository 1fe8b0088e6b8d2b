"""The background process: at most one for each home, and never required."""
