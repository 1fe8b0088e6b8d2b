"""What a team shares: records, and reviews of them. Neither ever changes, so every copy merges by union."""
