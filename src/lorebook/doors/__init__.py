"""The ways into the core. Each parses its input, makes one call, and renders the result."""
