"""Answering one MCP request at a time: in the worker, or in a relay that the worker has not served."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import click

from lorebook.base import failure_log
from lorebook.base.errors import LorebookError
from lorebook.base.home import Home
from lorebook.base.json_codec import decode
from lorebook.base.values.views import View
from lorebook.doors.cli.mcp_and_hook import mcp
from lorebook.doors.mcp import Server, create_server
from lorebook.doors.mcp.tools import Tools
from lorebook.doors.relay.callers_book import Caller, CallersBook

_SHARED_TOOLS = {name for name in vars(Tools) if name.startswith("memory_")} - {"memory_doctor", "memory_forget"}
"""These keep nothing between calls, do not examine their own process, and succeed if a crash has them run twice."""

_current_book: ContextVar[CallersBook] = ContextVar("book")


@dataclass(frozen=True)
class Session:
    """What is settled when a host starts the server. The relay keeps it, and sends it with every request."""

    persona: str | None
    domain: str | None
    view: View
    read_only: bool
    all_tools: bool
    compat: tuple[str, ...]


class LocalServer:
    """After an upgrade an older relay calls this, so it takes only plain values."""

    def __init__(self, root: str, request: dict[str, Any]) -> None:
        session = decode(Session, request["session"])
        book = _book(Home(root), decode(Caller, request["caller"]), session)
        self._server = create_server(
            book, read_only=session.read_only, all_tools=session.all_tools, compat=session.compat
        )

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._server.reply(request["message"], request.get("initialize"))


def answer(home: Home, request: dict[str, Any]) -> dict[str, object]:
    """The worker's answer. It is empty for what the caller has to do itself."""
    caller = decode(Caller, request["caller"])
    try:
        if not caller.can_be_served(home):
            return {}
        if "session" not in request:
            return {"session": _start(home, caller, request["arguments"])}
    except (click.ClickException, LorebookError):
        return {}
    session, message = decode(Session, request["session"]), request["message"]
    params = message.get("params")
    if message["method"] == "tools/call" and not (
        isinstance(params, dict) and str(params.get("name")) in _SHARED_TOOLS
    ):
        return {}
    with _book(home, caller, session) as book:
        _current_book.set(book)
        server = _shared_server(session.read_only, session.all_tools, session.compat)
        return {"reply": server.reply(message, request.get("initialize"))}


def _start(home: Home, caller: Caller, arguments: list[str]) -> Session | None:
    with mcp.make_context("mcp", arguments, help_option_names=[]) as ctx:
        if ctx.meta["remote"]:
            return None
        persona, domain, options = ctx.meta["persona"], ctx.meta["domain"], ctx.params
    with CallersBook(home, caller, persona, domain) as book:
        view = book.fix_view()
    return Session(persona, domain, view, options["read_only"], options["tools"] == "all", options["compat"])


def _book(home: Home, caller: Caller, session: Session) -> CallersBook:
    return CallersBook(home, caller, session.persona, session.domain, session.view)


@cache
def _shared_server(read_only: bool, all_tools: bool, compat: tuple[str, ...]) -> Server:
    """Building the tools' schemas takes longer than a search."""
    return create_server(_open_current_book, read_only=read_only, all_tools=all_tools, compat=compat)


@contextmanager
def _open_current_book() -> Iterator[CallersBook]:
    """The SDK describes an unexpected error only on standard error, which in the worker leads nowhere."""
    book = _current_book.get()
    try:
        yield book
    except Exception as error:
        if not isinstance(error, LorebookError):
            failure_log.record(Home(book.home), "worker relay mcp", error)
        raise
