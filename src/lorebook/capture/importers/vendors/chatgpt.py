"""ChatGPT. Newer exports leave out nearly every key, so only `parent` is relied on."""

import json
import re
from collections import Counter
from contextlib import suppress

from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.values.items import ROLES
from lorebook.capture.importers.vendors.trees import Conversation, Node, branch, time_of

_SPAN = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_OLD_CITATION = re.compile(r"【[^【】†]*†[^【】]*】")
_HIDDEN_CONTENT_TYPES = """
    user_editable_context model_editable_context thoughts reasoning_recap code execution_output computer_output
    system_error tether_quote tether_browsing_display
""".split()


def conversation(row: Row) -> Conversation:
    dropped = Counter[str]()
    nodes = [_node(id, node, dropped) for id, node in (row.get("mapping") or {}).items()]
    path = branch(nodes, row.get("current_node"), dropped)
    id, is_temporary = row.get("conversation_id") or row["id"], row.get("is_do_not_remember") is True
    return Conversation(id, row.get("title"), time_of(row.get("create_time")), path, dropped, is_temporary=is_temporary)


def _node(id: str, node: Row, dropped: Counter[str]) -> Node:
    message = node.get("message") or {}
    role, content = (message.get("author") or {}).get("role"), message.get("content") or {}
    is_said = (
        role in ROLES
        and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        and message.get("recipient") in (None, "all")
        and message.get("channel") not in ("analysis", "commentary")
    )
    pieces = []
    if is_said and content.get("content_type") in ("text", "multimodal_text"):
        pieces = list(filter(None, map(_piece, content.get("parts") or ())))
    elif is_said and content.get("content_type") not in _HIDDEN_CONTENT_TYPES:
        dropped["of an unknown kind"] += 1
    text = "\n\n".join(pieces)
    if role == "assistant":
        text = _OLD_CITATION.sub("", _SPAN.sub(_shown, text))
    return Node(id, node.get("parent"), time_of(message.get("create_time")), role if is_said else None, text.strip())


def _piece(part: object) -> str:
    if isinstance(part, dict) and part.get("content_type") == "audio_transcription":
        return str(part.get("text") or "")
    return part if isinstance(part, str) else ""


def _shown(span: re.Match[str]) -> str:
    """What the reader saw of a span of markup."""
    kind, _, rest = span[1].partition("\ue202")
    label = rest.partition("\ue202")[0]
    if kind == "entity":
        with suppress(*WRONG_SHAPE):
            return str(json.loads(label)[1]) if label.startswith("[") else label
    return label if kind in ("entity", "url") else ""
