"""What hooks and stored sessions have in common: messages, and the chat that they were said in.

A hook loads this, so a chat is a plain dictionary here. `base.values.chats.Chat` describes its fields.
"""

import json
import re

from lorebook.base import markers
from lorebook.base.markers import without_spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    Fields = Mapping[str, Any]

WEB = "webchat"
_FROM_THE_HOST = (
    "A new session was started",
    "[OpenClaw heartbeat",
    "[Subagent Context]",
    "[cron:",
)
_SILENT = ("NO_REPLY", "HEARTBEAT_OK", "ANNOUNCE_SKIP", "REPLY_SKIP")
_FAILED = ("error", "aborted")
# Older versions store these before the user's words: other plugins' tagged context, then facts about the chat.
# A plain <context> is what people write themselves.
_TAGGED = r"(?s)<(?!context>)(?=[\w-]*?(?:recall|memor|context))([\w-]*+)>.*?</\1>\s*"
_FACTS = r"(?s)[A-Z][^\n(]{0,60} \(untrusted[^)\n]*\):\n```json\n(.*?)\n```\s*"


def text_of(message: "Fields") -> str:
    content = message.get("content") or ""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text").strip()


def calls_in(message: "Fields") -> "list[Fields]":
    content = message.get("content")
    blocks = content if message.get("role") == "assistant" and isinstance(content, list) else []
    return [block for block in blocks if block.get("type") == "toolCall"]


def unwrapped(text: str) -> "tuple[str, Fields]":
    """The user's own words, and what an older version said about the chat in front of them."""
    text = without_spans(text, markers.RECALL_START, markers.RECALL_END).strip()
    facts: dict[str, Any] | None = None
    at = 0
    while text.startswith("<", at) and (found := re.compile(_TAGGED).match(text, at)):
        at = found.end()
    while "(untrusted" in text[at : at + 80] and (found := re.compile(_FACTS).match(text, at)):
        # Only the first block is the host's for certain. A sender could have typed any later one.
        if facts is None:
            try:
                facts = dict(json.loads(found[1]))
            except (ValueError, TypeError):
                facts = {}
        at = found.end()
    return text[at:], facts or {}


def is_from_a_person(message: "Fields", words: str) -> bool:
    return is_external(message.get("provenance")) and not words.startswith(_FROM_THE_HOST)


def is_external(provenance: "Fields | None") -> bool:
    return not provenance or provenance.get("kind") == "external_user"


def reply_in(messages: "Sequence[Fields]") -> str:
    """All that the agent said in one run, or nothing if that failed."""
    own = [said for said in messages if said.get("role") == "assistant" and said.get("provider") != "openclaw"]
    if own and own[-1].get("stopReason") in _FAILED:
        return ""
    texts = (text_of(message) for message in own if message.get("stopReason") not in _FAILED)
    return "\n\n".join(text for text in texts if text and text not in _SILENT)


def turn_id(agent: str, session: str, prompt: "Fields", run: "Sequence[Fields]") -> str:
    """The same in a hook and in the store. Two agents in one group are given the same message.

    Only a channel's message has its key in both places, unless it was queued. Otherwise
    the first answer's time is what they agree on.
    """
    if str(key := prompt.get("idempotencyKey")).startswith("channel-"):
        return f"{agent}:{key}"
    first = next((message for message in run if message.get("role") == "assistant"), prompt)
    return f"{agent}:{session}@{first.get('timestamp')}"


def chat_of(key: str, agent: str, channel: str, sender: str, place: str) -> "dict[str, Any] | None":
    """None for a session in which no person speaks. `place` is the chat's id as the channel gave it, if it did.

    A key can show that a chat is a group. It never shows that one is private: by default all DMs share a key with
    the local command line, and groups may too.
    """
    rest = key.split(":", 2)[-1]
    first, _, after = rest.partition(":")
    chat = {"agent": agent, "channel": channel, "sender": sender}
    if first == "cron":
        return chat | {"kind": "cron", "id": after.partition(":")[0]}
    if first == "subagent":
        return chat | {"kind": "subagent"}
    if first in ("hook", "acp", "node", "internal-session-effects"):
        return None
    if shared := re.match(r"([^:]+)(?::[^:]+)??:(?:group|channel|room):(.+)", rest):
        chat["channel"], place = shared[1], shared[2]
    elif channel in ("", WEB) and ":direct:" not in f":{rest}":
        return chat | {"kind": "local"}
    elif direct := re.search(r"(?:^|:)direct:(.+?)(?::(?:thread|topic):[^:]+)?$", rest):
        peer = {
            "channel": channel if channel not in ("", WEB) else first,
            "id": sender if channel != WEB and sender else direct[1],
        }
        return chat | peer | {"kind": "dm"}
    elif sender and place == sender:
        return chat | {"kind": "dm", "id": sender}
    if not place:
        return None
    if thread := re.fullmatch(r"(.+):(?:topic|thread):([^:]+)", place):
        return chat | {"kind": "topic", "id": f"{thread[1]}:{thread[2]}"}
    return chat | {"kind": "group", "id": place}


def older_place(facts: "Fields") -> str:
    """A chat's id, from the facts that an older version put before a message."""
    if not facts.get("is_group_chat"):
        return str(facts.get("sender_id") or "")
    group = re.search(r"id:(\S+)(?: topic:\S+)?$", str(facts.get("conversation_label")))
    return (group[1] if group else "unknown") + (f":topic:{facts['topic_id']}" if facts.get("topic_id") else "")
