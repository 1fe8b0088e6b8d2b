"""The conversations and documents in each chat service's export. docs/internals/formats.md has what the readers rely on."""
