"""MCP over streamable HTTP. It keeps no session, so any replica can answer any call."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from itertools import product

from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from lorebook.base.errors import InvalidInput
from lorebook.doors.http.auth import Bearer
from lorebook.doors.mcp import create_server
from lorebook.doors.server.guest import ViewChoice

_caller: ContextVar[Bearer] = ContextVar("caller")
_TOOL_SETS = ("default", "all", "chatgpt")


class RemoteMcp:
    """The address may add `persona`, `domain`, `tools=all` and `read_only=true`, as the flags of `lorebook mcp` do.

    `tools=chatgpt` adds `search` and `fetch`, which would only cost other hosts context.
    """

    def __init__(self) -> None:
        self._servers = {
            (read_only, tools): create_server(
                lambda: _caller.get().guest(), read_only=read_only, all_tools=tools == "all", chatgpt=tools == "chatgpt"
            )
            for read_only, tools in product((False, True), _TOOL_SETS)
        }
        # The guard has checked the host and the origin.
        unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        for server in self._servers.values():
            server.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for server in self._servers.values():
                await stack.enter_async_context(server.session_manager.run())
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        token, params = request.state.token, request.query_params
        token.require("read")
        tools, read_only = params.get("tools", "default"), params.get("read_only", "false")
        if tools not in _TOOL_SETS or read_only not in ("true", "false"):
            raise InvalidInput("The address has a wrong option. Write tools=all, tools=chatgpt or read_only=true.")
        _caller.set(Bearer(request.app.state.service, token, ViewChoice(params.get("persona"), params.get("domain"))))
        server = self._servers[read_only == "true" or not token.may("write"), tools]
        await server.session_manager.handle_request(scope, receive, send)
