"""Removing text for good: what goes with it, where else it stands, and every file that has to be cleaned."""
