"""A real client of the installed MCP server."""

import os
from contextlib import ExitStack

import anyio.from_thread
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support.environment import COMMAND


class Failed(Exception):
    pass


class Mcp:
    def __init__(self, request, domain, *flags):
        arguments = ["mcp", "--domain", domain, *flags]
        self.connect(request, StdioServerParameters(command=COMMAND, args=arguments, env=dict(os.environ)))

    def connect(self, request, server):
        request.addfinalizer((stack := ExitStack()).close)
        self.portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
        self.client = stack.enter_context(self.portal.wrap_async_context_manager(Client(server)))

    def __call__(self, name, text=None, **arguments):
        if text is not None:
            arguments[{"remember": "text", "get": "id", "forget": "id"}.get(name, "query")] = text
        return self.call(f"memory_{name}", **arguments)

    def call(self, tool, /, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.structured_content is None
        if result.is_error:
            raise Failed(result.content[0].text)
        return result.content[0].text

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


class RemoteMcp(Mcp):
    def __init__(self, request, url, token=None, auth=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self.connect(request, streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers, auth=auth)))
