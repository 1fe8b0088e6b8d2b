"""The conversations and documents in each chat service's export. docs/formats.md has what the readers rely on."""
