"""The HTTP door: REST, MCP, sign-in and the leaderboard's routes."""

from lorebook.base.extras import needs

with needs("server", "The server"):
    import authlib  # noqa: F401
    import fastapi  # noqa: F401
    import jinja2  # noqa: F401
    import prometheus_client  # noqa: F401
    import uvicorn  # noqa: F401
