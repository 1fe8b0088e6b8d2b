"""The application: the `Lorebook` class, what agents are told, the worker, health checks and maintenance."""
