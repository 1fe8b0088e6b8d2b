"""The conversations and documents in each chat service's export. See docs/internals/formats.md."""
