"""What an agent did, and what was said in dialogs, whichever host recorded it."""
