"""What the plugin passes on: `{hook, event, ctx}`, and as `run` what it noted when the run began."""

import re

from lorebook.base import markers
from lorebook.hosts.hook_event import HookEvent, text_of
from lorebook.hosts.openclaw import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    Fields = Mapping[str, Any]

BRIEFING_LIMIT = markers.BRIEFING_LIMIT
TOOL_PREFIX = "lorebook_"

_GIVEN_DOMAIN = r"lorebook-domain: *([\w:+#@.-]*[\w+#])"
# Lines that quote somebody are passed over.
_OUR_TOOLS = r"(?m)(^(?:- \[|\| |\{).*)|\bmemory_(?=search|get|context|remember|forget|pending|write|doctor)"


class _Event(HookEvent):
    def answer(self, briefing: str, recall: str) -> "dict[str, Any]":
        parts = {"appendSystemContext": briefing, "prependContext": recall}
        return {name: with_prefix(text) for name, text in parts.items() if text}


def read(payload: "Fields", environ: "Mapping[str, str]") -> HookEvent:
    name, event, ctx = payload["hook"], payload.get("event") or {}, payload.get("ctx") or {}
    session = ctx.get("sessionId") or "unknown"
    common = {"hook_event_name": name, "session_id": session}
    run = {"ctx": ctx} | dict(payload.get("run") or {})
    if name == "before_prompt_build":
        prompt = text_of(event, "currentUserMessage") or event["prompt"]
        chat = chat_of(run | {"prompt": event["prompt"]})
        found = _Event(common, brief=bool(chat), query=messages.unwrapped(prompt)[0] if chat else "")
        found.chat = chat and chat | {"workspace": ctx.get("workspaceDir") or "", "is_fresh": not event.get("messages")}
        return found
    if name != "agent_end":
        return _Event(common)
    said = event["messages"]
    last = max((place for place, message in enumerate(said) if message.get("role") == "user"), default=None)
    if last is None:
        return _Event(common)
    text = messages.text_of(said[last])
    chat, prompt = chat_of({"prompt": text} | run), messages.unwrapped(text)[0]
    if chat is None or chat["is_incognito"]:
        return _Event(common)
    reply = "" if event.get("success") is False else messages.reply_in(said[last + 1 :])
    if chat["kind"] in ("cron", "subagent"):
        found = _Event(common, turn=f"{chat['agent']}:{ctx['runId']}", reply=reply)
    elif messages.is_from_a_person(said[last], prompt):
        found = _Event(
            common,
            turn=messages.turn_id(chat["agent"], session, said[last], said[last + 1 :]),
            prompt=prompt,
            reply=reply,
        )
    else:
        return _Event(common)
    found.chat = chat
    return found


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
