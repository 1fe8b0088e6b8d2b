"""The viewer: pages that the server renders, with one small script and nothing from the network."""

from lorebook.base.extras import needs

with needs("server", "The viewer"):
    import fastapi  # noqa: F401
    import jinja2  # noqa: F401
    import uvicorn  # noqa: F401
