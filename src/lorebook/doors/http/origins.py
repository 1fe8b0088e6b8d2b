"""Which other sites' pages may call the server, and the CORS headers that let a browser do so."""

import re
from collections.abc import Collection

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from lorebook.base.errors import InvalidInput

CONNECTORS = ("https://claude.ai", "https://claude.com", "https://chatgpt.com")


def checked_origin(given: str) -> str:
    """Spell an origin as a browser does: in lower case, with no default port and no slash at the end."""
    if not (found := re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", given.lower())):
        raise InvalidInput(f"{given!r} is not an origin. Name one site with no path, such as https://app.example.com.")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == (':443' if scheme == 'https' else ':80') else port}"


def add_cors(app: FastAPI, origins: Collection[str]) -> None:
    """Call this after adding the guard: a preflight has no token, and a page has to read the guard's 401 to sign in."""
    app.add_middleware(
        CORSMiddleware,
        allow_origins=list(origins),
        allow_methods=["GET", "POST", "DELETE"],
        # Each revision of MCP adds headers of its own.
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After"],
    )
