"""What search knows about languages other than English: how to tell them, their small words, and their dates."""
