"""The daily round that keeps a home in order, and having the system run it."""
