"""Running `lorebook search` in the worker, for another process."""

from functools import partial
from io import StringIO
from typing import Any

import click

from lorebook.base.errors import LorebookError
from lorebook.base.home import Home
from lorebook.base.json_codec import decode
from lorebook.doors.cli import common
from lorebook.doors.cli.search import search
from lorebook.doors.relay.callers_book import Caller, CallersBook


def answer(home: Home, request: dict[str, Any]) -> dict[str, str]:
    """The answer is empty for help and for any error, which the caller's own command then words and prints."""
    caller, output, notes = decode(Caller, request["caller"]), StringIO(), StringIO()
    surroundings = common.Surroundings(partial(CallersBook, home, caller), output, notes)
    if "--help" in request["arguments"]:
        return {}
    try:
        with search.make_context("search", request["arguments"], obj=surroundings, color=request["is_coloured"]) as ctx:
            is_quick = not (ctx.meta["remote"] or ctx.params["deep"] or ctx.params["provider"])
            if not (is_quick and caller.can_be_served(home)):
                return {}
            search.invoke(ctx)
    except (click.ClickException, LorebookError):
        return {}
    return {"output": output.getvalue(), "notes": notes.getvalue()}
