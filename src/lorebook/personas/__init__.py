"""Who the agent is: its files, their record in the log, and the briefing made from them."""
