"""Sync takes the union of two sets of events, through an untrusted folder or bucket, or through a server."""
