"""`lorebook hook HOST`. Whatever happens it exits 0, in time, and what went wrong is left for `doctor`.

A host waits for this at every turn, so nothing that is slow to import may be loaded on the usual path.
"""

import _thread
import json
import os
import sys
import time

from lorebook import hosts, trace
from lorebook.capture import gate, inbox
from lorebook.home import Home
from lorebook.hosts.events import HookEvent
from lorebook.worker import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEADLINE = 5.0
_WORKER_PATIENCE = 2.0


def run(root: str | None, host: str) -> None:
    home = Home(root)
    _thread.start_new_thread(_leave_at_deadline, (home, host))
    try:
        _handle(home, host)
    except BaseException as error:
        trace.leave(home, f"{host} hook", error)
    # All is written by now, and shutting the interpreter down would take another 5 ms.
    os._exit(0)


def _leave_at_deadline(home: Home, host: str) -> None:
    time.sleep(DEADLINE)
    trace.leave(home, f"{host} hook", f"gave up after {DEADLINE:g} seconds")
    os._exit(0)


def _handle(home: Home, host: str) -> None:
    payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
    if not isinstance(payload, dict):
        raise ValueError("the payload is not a JSON object")
    reader = hosts.hook_reader(host)
    event = reader.read(payload, os.environ)

    posted = bool(event.prompt or event.reply or event.settled) and gate.is_open(home, event.folder)
    if posted:
        inbox.post(home, host, event, os.environ.get("LOREBOOK_PERSONA") or None)
    if event.brief:
        context = _briefing(home, host, event, reader.BRIEFING_LIMIT)
        output = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}
        print(json.dumps(output), flush=True)
    if (posted or event.brief) and client.is_enabled():
        client.wake(home)


def _briefing(home: Home, host: str, event: HookEvent, limit: int) -> str:
    caller: dict[str, Any] = {
        "host": host,
        "folder": event.folder,
        "transcript": event.transcript,
        "session": event.session,
        "environ": {name: value for name, value in os.environ.items() if name.startswith("LOREBOOK_")},
    }
    request = {"do": "brief", "caller": caller, "limit": limit}
    if client.is_enabled() and (answer := client.ask(home, request, _WORKER_PATIENCE)):
        return str(answer["text"])

    from lorebook.core import Caller, Core

    core = Core(home)
    core.refresh()
    return core.brief_caller(Caller(**caller), limit)
