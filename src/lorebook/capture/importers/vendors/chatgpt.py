"""ChatGPT. Newer exports leave out nearly every key, so only `parent` is relied on."""

import json
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.values.items import ROLES
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.vendors import canvas
from lorebook.capture.importers.vendors.artifacts import Artifacts
from lorebook.capture.importers.vendors.trees import (
    CONTEXT,
    MEDIA,
    REASONING,
    TOOL_USE,
    Conversation,
    Node,
    branch,
    time_of,
)

_SPAN = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_OLD_CITATION = re.compile(r"【[^【】†]*†[^【】]*】")
_HIDDEN_CONTENT_TYPES = {
    **dict.fromkeys(("user_editable_context", "model_editable_context"), CONTEXT),
    **dict.fromkeys(("thoughts", "reasoning_recap"), REASONING),
    **dict.fromkeys(("code", "execution_output", "computer_output", "system_error"), TOOL_USE),
    **dict.fromkeys(("tether_quote", "tether_browsing_display"), TOOL_USE),
}
_CREATE_CANVAS, _UPDATE_CANVAS = "canmore.create_textdoc", "canmore.update_textdoc"
_WIDGET_STATE = "The latest state of the widget is:"


def conversation(row: Row) -> Conversation:
    tally, mapping = Tally(), row.get("mapping") or {}
    path = branch([_node(id, node, tally) for id, node in mapping.items()], row.get("current_node"), tally)
    artifacts = Artifacts(tally, _without_markup)
    messages = [mapping[node.id].get("message") or {} for node in path]
    for node, (message, following) in zip(path, pairwise([*messages, {}]), strict=True):
        if message.get("recipient") in (_CREATE_CANVAS, _UPDATE_CANVAS):
            _write_canvas(message, following, node.id, artifacts)
        elif report := _research_report(message):
            artifacts.write(str(report.get("id") or "report"), node.id, _text(report), kind="Research report")
        elif reason := _why_hidden(message):
            tally.left_out[reason] += 1
        else:
            tally.left_out[MEDIA] += sum(isinstance(part, dict) and not _piece(part) for part in _parts(message))
    id, is_temporary = row.get("conversation_id") or row["id"], row.get("is_do_not_remember") is True
    created = time_of(row.get("create_time"))
    return Conversation(id, row.get("title"), created, artifacts.added_to(path), tally, is_temporary=is_temporary)


def _node(id: str, node: Row, tally: Tally) -> Node:
    message = node.get("message") or {}
    role, text = None if _why_hidden(message) else _field(message, "author", "role"), ""
    if role and _field(message, "content", "content_type") in ("text", "multimodal_text"):
        text = _without_markup(_text(message)) if role == "assistant" else _text(message)
    elif role:
        tally.skip("of an unknown kind")
    return Node(id, node.get("parent"), time_of(message.get("create_time")), role, text.strip())


def _why_hidden(message: Row) -> str | None:
    """None for what the user and the assistant said to each other, and for the empty root."""
    role = _field(message, "author", "role")
    if role == "tool" or message.get("recipient") not in (None, "all"):
        return TOOL_USE
    if message.get("channel") in ("analysis", "commentary"):
        return REASONING
    if (message and role not in ROLES) or _field(message, "metadata", "is_visually_hidden_from_conversation"):
        return CONTEXT
    return _HIDDEN_CONTENT_TYPES.get(_field(message, "content", "content_type"))


def _write_canvas(call: Row, result: Row, node: str, artifacts: Artifacts) -> None:
    """Only a call's result names its canvas. Newer exports have no results, so an update is to the latest canvas."""
    given = _json_object(_field(call, "content", "text") or _text(call))
    key = str(_field(result, "metadata", "canvas", "textdoc_id") or "")
    if call["recipient"] == _CREATE_CANVAS:
        artifacts.write(key or node, node, given.get("content"), given.get("name"))
    else:
        key = key or artifacts.latest or node
        artifacts.write(key, node, canvas.updated(artifacts.text(key), given.get("updates")))


def _research_report(message: Row) -> Row | None:
    """Deep research shows its report in a widget, whose state holds it as a message."""
    state = _field(message, "metadata", "chatgpt_sdk", "widget_state")
    if not state and _field(message, "author", "role") == "tool" and (text := _text(message)).startswith(_WIDGET_STATE):
        state = text.removeprefix(_WIDGET_STATE)
    report = _json_object(state).get("report_message")
    return report if isinstance(report, dict) and _text(report) else None


def _field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _json_object(value: Any) -> Row:
    """An object, or the one that a text encodes. Anything else, such as a call that was cut off, is empty."""
    if isinstance(value, str):
        with suppress(*WRONG_SHAPE):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _parts(message: Row) -> list[object]:
    return list(_field(message, "content", "parts") or ())


def _text(message: Row) -> str:
    return "\n\n".join(filter(None, map(_piece, _parts(message))))


def _without_markup(text: str) -> str:
    return _OLD_CITATION.sub("", _SPAN.sub(_shown, text))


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
