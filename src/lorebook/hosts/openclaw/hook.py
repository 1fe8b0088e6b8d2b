"""What the plugin passes on: `{hook, event, ctx}`, and as `run` what it noted when the run began."""

import json
import re
import time

from lorebook.hosts.hook_event import HookEvent, text_of
from lorebook.hosts.openclaw import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from lorebook.base.home import Home

    Fields = Mapping[str, Any]

TOOL_PREFIX = "lorebook_"

_GIVEN_DOMAIN = r"lorebook-domain: *([\w:+#@.-]*[\w+#])"
# Lines that quote somebody are passed over.
_OUR_TOOLS = r"(?m)(^(?:- \[|\| |\{).*)|\bmemory_(?=search|get|context|remember|forget|pending|write|doctor)"


class _Event(HookEvent):
    answers: "Sequence[Fields]" = ()
    """The messages that followed the prompt."""

    def actions(self, home: "Home", deadline: float) -> "list[dict[str, Any]]":
        if not any(map(messages.calls_in, self.answers)):
            return []

        # These are slow to load, as is `lazy_imports`, and most turns call no tool.
        from collections import Counter

        from lorebook.base.settings import Config

        if (capture := Config(home).capture_actions) == "off":
            return []

        from lorebook.hosts.openclaw.tool_calls import ToolCalls

        actions = ToolCalls(self.answers, Counter()).read(has_time=lambda: time.monotonic() < deadline)
        return [vars(action) | ({} if capture == "full" else {"error": ""}) for action in actions.values()]

    def answer(self, briefing: str, recall: str) -> str:
        parts = {"appendSystemContext": briefing, "prependContext": recall}
        return json.dumps({name: with_prefix(text) for name, text in parts.items() if text})


def read(payload: "Fields", environ: "Mapping[str, str]") -> HookEvent:
    name, details, ctx = payload["hook"], payload.get("event") or {}, payload.get("ctx") or {}
    event = _Event(ctx.get("sessionId") or "unknown")
    run = {"ctx": ctx} | dict(payload.get("run") or {})
    if name == "before_prompt_build" and (chat := chat_of(run | {"prompt": details["prompt"]})):
        event.brief = True
        event.query = messages.unwrapped(text_of(details, "currentUserMessage") or details["prompt"])[0]
        event.chat = chat | {"workspace": ctx.get("workspaceDir") or "", "is_fresh": not details.get("messages")}
    elif name == "agent_end":
        _add_last_turn(event, details, ctx, run)
    return event


def _add_last_turn(event: _Event, details: "Fields", ctx: "Fields", run: "dict[str, Any]") -> None:
    said = details["messages"]
    last = max((index for index, message in enumerate(said) if message.get("role") == "user"), default=None)
    if last is None:
        return
    text, answers = messages.text_of(said[last]), said[last + 1 :]
    chat, prompt = chat_of({"prompt": text} | run), messages.unwrapped(text)[0]
    if chat is None or chat["is_incognito"]:
        return
    if chat["kind"] in ("cron", "subagent"):
        event.turn = f"{chat['agent']}:{ctx['runId']}"
    elif messages.is_from_a_person(said[last], prompt):
        event.turn, event.prompt = messages.turn_id(chat["agent"], event.session, said[last], answers), prompt
    else:
        return
    event.chat, event.reply = chat, "" if details.get("success") is False else messages.reply_in(answers)
    event.answers = answers


def chat_of(run: "Fields") -> "dict[str, Any] | None":
    """The chat that a run serves. None for what the host does by itself: heartbeats, flushes and relays."""
    ctx, key = run["ctx"], run["ctx"].get("sessionKey") or ""
    channel = ctx.get("channel") or ctx.get("messageProvider") or ""
    sender, place, speaker = str(ctx.get("senderId") or ""), str(ctx.get("chatId") or ""), run.get("speaker")
    if "channel" not in ctx and (facts := messages.unwrapped(run.get("prompt") or "")[1]):
        sender, place, speaker = str(facts.get("sender_id") or ""), messages.older_place(facts), facts.get("sender")
    if not (key and (chat := messages.chat_of(key, ctx.get("agentId") or "main", channel, sender, place))):
        return None
    if chat["kind"] == "subagent":
        given = re.search(_GIVEN_DOMAIN, run.get("prompt") or "")
        parent = chat_of(run["parent"]) if run.get("parent") else None
        return parent | {"kind": "subagent", "id": given[1], "parent": parent} if given and parent else None
    is_relayed = str(ctx.get("runId")).startswith("announce:") or not messages.is_external(ctx.get("inputProvenance"))
    if chat["kind"] != "cron" and (ctx.get("trigger") not in ("user", "manual") or is_relayed):
        return None
    return chat | {"speaker": str(speaker or ""), "is_incognito": ":incognito-" in key}


def with_prefix(text: str) -> str:
    """Our own words with the tools under their names here, since OpenClaw has a `memory_search` of its own."""
    return re.sub(_OUR_TOOLS, lambda found: found[1] or TOOL_PREFIX, text)
