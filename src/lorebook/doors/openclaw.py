"""The MCP tools as OpenClaw's plugin offers them: under another prefix, and bound to the chat that calls."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anyio
from mcp.server.mcpserver.exceptions import ToolError

from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError, Refused
from lorebook.base.values.chats import Chat
from lorebook.base.values.views import PERSONAL
from lorebook.doors.mcp import create_server
from lorebook.hosts.openclaw.hook import TOOL_PREFIX, chat_of, with_prefix


def definitions(book: Lorebook) -> list[dict[str, Any]]:
    return [
        {
            "name": with_prefix(tool.name),
            "description": with_prefix(tool.description or ""),
            "parameters": tool.input_schema,
        }
        for tool in anyio.run(create_server(book).list_tools)
    ]


def call(payload: Mapping[str, Any]) -> dict[str, Any]:
    """`payload` has the `tool`, its `params`, the `run` that the plugin noted, and the `sender` of the call."""
    try:
        run, name = payload.get("run"), "memory_" + payload["tool"].removeprefix(TOOL_PREFIX)
        found = run and chat_of(run)
        if not found or (found["kind"] == "dm" and payload.get("sender") not in (None, "", found["sender"])):
            raise Refused(
                "This run serves no chat that has a memory. If it should, the user can run `lorebook doctor`."
            )
        # The folder from which the gateway was started is no business of a chat's.
        with Lorebook.open(folder=Path.home()).in_chat(chat := Chat.of(found)) as book:
            if name == "memory_doctor" and PERSONAL not in book.view.reads:
                raise Refused("Only the owner can run this. Ask them to run `lorebook doctor`.")
            server = create_server(book, read_only=chat.is_incognito)
            result: Any = anyio.run(server.call_tool, name, dict(payload.get("params") or {}))
    except (LorebookError, ToolError) as error:
        return {"text": with_prefix(str(error)), "is_error": True}
    return {"text": with_prefix(result.content[0].text), "is_error": False}
