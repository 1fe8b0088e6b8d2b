"""Claude.ai: conversations, projects and memories."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lorebook.base.jsonl import Row
from lorebook.base.values.items import Role
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.vendors.artifacts import Artifacts
from lorebook.capture.importers.vendors.trees import (
    CONTEXT,
    MEDIA,
    REASONING,
    TOOL_USE,
    Conversation,
    Document,
    Node,
    branch,
    time_of,
)

_ROLES: dict[str, Role] = {"human": "user", "assistant": "assistant"}
_NOTICE = re.compile(r"```\s*This block is not supported[^`]*```")
_TEXT_BLOCKS = ("text", "voice_note")
_HIDDEN_BLOCKS = {
    "thinking": REASONING,
    "tool_use": TOOL_USE,
    "tool_result": TOOL_USE,
    "injected_prompt_block": CONTEXT,
}
_OUTPUT_FOLDER = "/mnt/user-data/outputs/"


def conversation(row: Row) -> Conversation:
    tally, messages = Tally(), row.get("chat_messages") or []
    nodes = [
        Node(
            message["uuid"],
            message.get("parent_message_uuid"),
            time_of(message.get("created_at")),
            _ROLES.get(str(message.get("sender")).strip().lower()),
            _text(message, tally),
        )
        for message in messages
    ]
    path = branch(nodes, None, tally) if any(node.parent for node in nodes) else nodes
    tally.skipped["from an unknown sender"] += sum(bool(node.text) for node in path if not node.role)
    kept = {node.id: node.time for node in path}
    documents = [
        Document(f"{id} {number}", f"attachments/{file.get('file_name') or 'pasted text'}", text, kept[id])
        for message in messages
        for number, file in enumerate(message.get("attachments") or ())
        if (id := message["uuid"]) in kept and (text := file.get("extracted_content"))
    ]
    artifacts, by_id = Artifacts(tally), {message["uuid"]: message for message in messages}
    for node in path:
        _read_other_blocks(by_id[node.id], artifacts, tally)
    created = time_of(row.get("created_at"))
    return Conversation(row["uuid"], row.get("name"), created, artifacts.added_to(path), tally, documents)


def documents(row: Row) -> Iterator[Document]:
    """Yield the documents of a project, or of the account's memory."""
    time, folder = time_of(row.get("updated_at") or row.get("created_at")), f"projects/{row.get('name')}"
    yield Document(f"{row.get('uuid')} instructions", f"{folder}/instructions", row.get("prompt_template") or "", time)
    for doc in row.get("docs") or ():
        created = time_of(doc.get("created_at")) or time
        yield Document(doc["uuid"], f"{folder}/{doc.get('filename')}", doc.get("content") or "", created)
    memories = {"conversations": row.get("conversations_memory"), **(row.get("project_memories") or {})}
    for name, text in memories.items():
        yield Document(f"{row.get('account_uuid')} {name}", f"memory/{name}", text or "", None)
    for file in row.get("memory_files") or ():
        name, updated = file["path"].lstrip("/"), time_of(file.get("updated_at"))
        yield Document(f"{row.get('account_uuid')} /{name}", f"memory/{name}", file.get("content") or "", updated)


def _text(message: Row, tally: Tally) -> str:
    # The flat text can run the model's reasoning straight into its answer.
    if not (blocks := message.get("content")):
        return _NOTICE.sub("", message.get("text") or "").strip()
    known = (*_TEXT_BLOCKS, *_HIDDEN_BLOCKS)
    tally.skipped["of an unknown kind"] += sum(block.get("type") not in known for block in blocks)
    texts = (block.get("text") or "" for block in blocks if block.get("type") in _TEXT_BLOCKS)
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _read_other_blocks(message: Row, artifacts: Artifacts, tally: Tally) -> None:
    """Apply a message's calls that write a document, and count all else that is not its text."""
    tally.left_out[MEDIA] += len(message.get("files") or ())
    blocks: list[Row] = message.get("content") or []
    failed = {block.get("tool_use_id") for block in blocks if block.get("is_error")} - {None}
    for block, following in pairwise([*blocks, {}]):
        # Older calls have no id, and are followed by their result.
        has_failed = block["id"] in failed if block.get("id") else following.get("is_error")
        if block.get("type") == "tool_use" and not has_failed and (key := _document_key(block)):
            _apply(block["input"], key, message["uuid"], artifacts)
        elif reason := _HIDDEN_BLOCKS.get(str(block.get("type"))):
            tally.left_out[reason] += 1


def _document_key(call: Row) -> str | None:
    """The id or the path of the document that a call writes, if it does."""
    name, given = call.get("name"), call.get("input")
    if not isinstance(given, dict):
        return None
    if name == "artifacts":
        return str(given.get("id"))
    # Other files are the scripts and scraps of the model's own work.
    is_for_user = (path := str(given.get("path"))).startswith(_OUTPUT_FOLDER) or path.endswith(".md")
    return path if name in ("create_file", "str_replace") and is_for_user else None


def _apply(given: Row, key: str, node: str, artifacts: Artifacts) -> None:
    if old := given.get("old_str"):
        old, new, text = str(old), str(given.get("new_str") or ""), artifacts.text(key)
        artifacts.write(key, node, text.replace(old, new, 1) if old in text else None)
    else:
        title = given.get("title") or str(given.get("path") or "").rpartition("/")[2]
        artifacts.write(key, node, given.get("content") or given.get("file_text"), title)
