"""What sessions were about, where they stopped, and which of their turns wrote a line. None of it needs a model."""
