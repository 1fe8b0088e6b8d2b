"""What the worker answers to a hook or a search."""

import time
from typing import Any

from lorebook.app.agents.hook_session import HookSession
from lorebook.app.kept_core import KeptCore
from lorebook.app.worker import client
from lorebook.base import failure_log
from lorebook.base.errors import LorebookError
from lorebook.base.home import Home
from lorebook.base.json_codec import decode
from lorebook.base.values.search import Request
from lorebook.base.values.views import View
from lorebook.hosts.activity import tool_findings
from lorebook.hosts.hook_event import ToolResult

# These are loaded now, so that the first answer is quick.
from lorebook.search import failure_recall, file_recall, prompt_recall, searcher  # noqa: F401
from lorebook.search.query import Query


def answer(home: Home, kept: KeptCore, request: dict[str, Any]) -> object:
    """None after a failure or a refusal. The caller then does the work itself, and sees any error directly."""
    try:
        with kept:
            return _result_of(kept, request)
    except LorebookError:
        return None
    except Exception as error:
        failure_log.record(home, f"worker {request['do']}", error)
        return None


def _result_of(kept: KeptCore, request: dict[str, Any]) -> object:
    if request["do"] == "recall_after_tool":
        return {"text": _recall_after_tool(kept, request["caller"], **request["with"])}
    core = kept.current()
    if request["do"] == "brief":
        return {"text": HookSession(core, **request["caller"]).brief(**request["with"])}
    if request["do"] == "recall":
        return {"text": HookSession(core, **request["caller"]).recall(**request["with"])}
    search = decode(Request, request["request"])
    if request["zone"] != client.time_zone() and Query(search.text).periods:
        return None  # Only the caller knows when its "yesterday" began.
    return core.search(decode(View, request["view"]), search, defer_large=True)


def _recall_after_tool(kept: KeptCore, caller: dict[str, Any], tool: dict[str, Any], deadline: float) -> str:
    if time.time() > deadline:
        return ""
    result = ToolResult(**tool)
    errors, files = tool_findings.error_lines(result), tool_findings.files_read(result)
    if not (errors or files):
        return ""
    session = HookSession(kept.current(), **caller)
    return session.recall_after_tool(errors, files, result.subagent, deadline=deadline)
