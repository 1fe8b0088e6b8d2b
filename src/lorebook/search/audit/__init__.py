"""What agents asked of Lorebook, and how that squares with what they then cited. It advises, and blocks nothing."""
