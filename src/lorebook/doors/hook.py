"""`lorebook hook HOST`. Whatever happens it exits 0, in time, and what went wrong is left for `doctor`.

A host waits for this at every turn, so nothing that is slow to import may be loaded on the usual path.
"""

import _thread
import json
import os
import sys
import time

from lorebook import hosts
from lorebook.app.worker import client
from lorebook.base import failure_log, limits
from lorebook.base.home import Home
from lorebook.capture import inbox, pause_check
from lorebook.hosts.hook_event import HookEvent, ToolResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lorebook.app.agents.hook_session import HookSession

DEADLINE = 5.0
RECALL_DEADLINE = 0.3
_BRIEFING_TIMEOUT = 2.0
_ACTIONS_DEADLINE = DEADLINE / 2
"""Calls that are not read by then are left for an import, so that the turn itself is posted in time."""


def run(root: str | None, host: str) -> None:
    hook = _Hook(Home(root), host)
    _thread.start_new_thread(hook.exit_after, (DEADLINE, f"gave up after {DEADLINE:g} seconds"))
    try:
        hook.handle()
    except BaseException as error:
        hook.exit(error)
    hook.exit()


class _Hook:
    def __init__(self, home: Home, host: str) -> None:
        self._home = home
        self._host = host
        self._recall_by = time.time() + RECALL_DEADLINE
        self._actions_by = time.monotonic() + _ACTIONS_DEADLINE
        self._exiting = _thread.allocate_lock()
        self._event: HookEvent | None = None
        self._briefing = self._recall = ""
        self._has_work = False

    def handle(self) -> None:
        if len(data := sys.stdin.buffer.read(limits.PAYLOAD_BYTES + 1)) > limits.PAYLOAD_BYTES:
            # The host is still writing, and must not find the pipe closed.
            while sys.stdin.buffer.read(limits.MIB):
                pass
            raise ValueError(f"the payload is over {limits.PAYLOAD_BYTES // 10**6} MB")
        payload = json.loads(data.decode("utf-8-sig", errors="replace"))
        if pause_check.DISTILLING in os.environ:
            return
        if not isinstance(payload, dict):
            raise ValueError("the payload is not a JSON object")
        named, self._host = self._host, hosts.sender(self._host, payload, os.environ)
        hooks: Any = hosts.get(self._host, "hooks").hooks
        if self._host != named and hooks.is_installed(os.environ):
            return  # Its own hook runs too.
        event = hooks.read(payload, os.environ)
        self._event = event
        self._has_work = bool(event.brief or event.query)

        if (event.prompt or event.reply or event.settled) and pause_check.is_capturing(self._home, event.folder):
            persona = os.environ.get("LOREBOOK_PERSONA") or None
            inbox.post(self._home, self._host, event, persona, self._actions_of(event))
            self._has_work = True
        if event.brief:
            wanted = {"for_subagent": event.for_subagent, "own_work_only": event.own_work_only}
            self._briefing = self._ask("brief", event, _BRIEFING_TIMEOUT, **wanted)
            self._recall_by = time.time() + RECALL_DEADLINE
        if event.query:
            # Being late is no failure: the prompt simply goes ahead as it is.
            _thread.start_new_thread(self.exit_after, (self._recall_by - time.time(),))
            self._recall = self._ask("recall", event, RECALL_DEADLINE, prompt=event.query, deadline=self._recall_by)
        if event.tool:
            _thread.start_new_thread(self.exit_after, (self._recall_by - time.time(),))
            self._recall = self._recall_after(event, event.tool)

    def exit_after(self, seconds: float, problem: str | None = None) -> None:
        time.sleep(max(0, seconds))
        self.exit(problem)

    def exit(self, problem: BaseException | str | None = None) -> None:
        """Give the host what is ready, and exit. Whichever thread comes first does it."""
        self._exiting.acquire()
        try:
            if problem:
                failure_log.record(self._home, f"{self._host} hook", problem)
            if self._event and (self._briefing or self._recall):
                print(self._event.answer(self._briefing, self._recall), flush=True)
            if self._has_work and client.is_enabled():
                client.wake(self._home)
        except OSError as error:
            failure_log.record(self._home, f"{self._host} hook", error)
        finally:
            # All is written by now, and shutting the interpreter down would only take time.
            os._exit(0)

    def _actions_of(self, event: HookEvent) -> "list[dict[str, Any]]":
        """Whatever goes wrong with these, such as a broken settings file, must not cost the turn's words."""
        try:
            return event.actions(self._home, self._actions_by)
        except Exception as error:
            failure_log.record(self._home, f"{self._host} hook", error)
            return []

    def _ask(self, what: str, event: HookEvent, timeout: float, **arguments: "Any") -> str:
        """Have the worker brief or recall; failing that, do it here, without the model."""
        if (text := self._ask_worker(what, event, timeout, arguments)) is not None:
            return text
        session = self._open_session(event)
        return session.brief(**arguments) if what == "brief" else session.recall(**arguments, cold=True)

    def _recall_after(self, event: HookEvent, tool: ToolResult) -> str:
        """This runs after most tool calls and seldom has anything to say, so the core is loaded only if need be."""
        # Unless a worker answers, one is started, which makes the next call cheap.
        self._has_work = True
        arguments = {"tool": vars(tool), "deadline": self._recall_by}
        if (text := self._ask_worker("recall_after_tool", event, RECALL_DEADLINE, arguments)) is not None:
            self._has_work = False
            return text

        from lorebook.hosts.activity import tool_findings

        errors, files = tool_findings.error_lines(tool), tool_findings.files_read(tool)
        if not (errors or files):
            return ""
        return self._open_session(event).recall_after_tool(errors, files, tool.subagent, deadline=self._recall_by)

    def _ask_worker(self, what: str, event: HookEvent, timeout: float, arguments: "dict[str, Any]") -> str | None:
        request = {"do": what, "caller": self._caller(event), "with": arguments}
        answer = client.is_enabled() and client.ask(self._home, request, timeout)
        return str(answer["text"]) if answer else None

    def _open_session(self, event: HookEvent) -> "HookSession":
        from lorebook.app.agents.hook_session import HookSession
        from lorebook.core import Core

        core = Core(self._home)
        core.refresh()
        return HookSession(core, **self._caller(event))

    def _caller(self, event: HookEvent) -> "dict[str, Any]":
        return {
            "host": self._host,
            "folder": event.folder,
            "transcript": event.transcript,
            "session": event.session,
            "chat": event.chat,
            "environ": client.own_variables(),
        }
