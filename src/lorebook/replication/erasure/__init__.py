"""Permanent erasure: what is erased with an item, where else its text appears, and which files must be cleaned."""
