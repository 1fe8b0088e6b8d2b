"""A server's tools over standard input and output, for a host that cannot call it or should not hold its token."""

from typing import Any

from anyio import to_thread
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR, CallToolResult, ListToolsResult, Tool

from lorebook.base.errors import LorebookError, Unavailable
from lorebook.doors.mcp import Server
from lorebook.replication.sync.connection import Connection


class Proxy(Server):
    """The server keeps no session, so each call stands alone and outlives its restarts."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    async def list_tools(self) -> list[Tool]:
        try:
            return ListToolsResult.model_validate(await self._ask("tools/list", {})).tools
        except LorebookError as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from error

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> CallToolResult:
        try:
            return CallToolResult.model_validate(await self._ask("tools/call", {"name": name, "arguments": arguments}))
        except LorebookError as error:
            raise ToolError(str(error)) from error

    async def _ask(self, method: str, params: dict[str, Any]) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = await to_thread.run_sync(self._connection.post, "/mcp", request)
        if "error" in answer:
            raise Unavailable(f"{self._connection.url}: {answer['error']['message']}")
        return answer["result"]
