"""Daily maintenance of a home, and scheduling it with the operating system."""
