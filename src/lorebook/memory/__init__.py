"""State, folded from the log, and the rules for reading it and adding to it."""
