"""Values and errors. Nothing here imports the rest of Lorebook."""
