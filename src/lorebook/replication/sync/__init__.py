"""Syncing is the union of sets of events, through a folder or a bucket that is trusted with nothing, or a server."""
