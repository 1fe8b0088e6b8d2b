"""What the worker does for the thin clients. Each part is loaded when it is first asked for."""

from typing import Any

from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports

with lazy_imports():
    from lorebook.doors.relay import mcp_answers, search_answers


def answer(home: Home, request: dict[str, Any]) -> object:
    return (mcp_answers.answer if request["do"] == "relay mcp" else search_answers.answer)(home, request)
