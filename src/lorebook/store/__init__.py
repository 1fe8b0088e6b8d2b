"""Storage: the event log, the state that is folded from it, and all SQL on both."""
