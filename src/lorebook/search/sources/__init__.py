"""Git repositories as sources: their index, citations that are read back, and entries anchored to code."""
