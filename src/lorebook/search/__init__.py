"""Finding items: passages, a keyword index and vectors over them, and one ranking."""
