"""How a home is doing: `status` counts, and `doctor` tests."""
