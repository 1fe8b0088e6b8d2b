"""What agents are told: the briefing, recall before a prompt, and the context for a task."""
