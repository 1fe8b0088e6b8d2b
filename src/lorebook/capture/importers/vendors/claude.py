"""Claude.ai: conversations, projects and memories."""

import re
from collections import Counter
from collections.abc import Iterator

from lorebook.base.jsonl import Row
from lorebook.base.values.items import Role
from lorebook.capture.importers.vendors.trees import Conversation, Document, Node, branch, time_of

_ROLES: dict[str, Role] = {"human": "user", "assistant": "assistant"}
_NOTICE = re.compile(r"```\s*This block is not supported[^`]*```")
_TEXT_BLOCKS = ("text", "voice_note")
_HIDDEN_BLOCKS = ("thinking", "tool_use", "tool_result", "injected_prompt_block")


def conversation(row: Row) -> Conversation:
    dropped, messages = Counter[str](), row.get("chat_messages") or []
    nodes = [
        Node(
            message["uuid"],
            message.get("parent_message_uuid"),
            time_of(message.get("created_at")),
            _ROLES.get(str(message.get("sender")).strip().lower()),
            _text(message, dropped),
        )
        for message in messages
    ]
    path = branch(nodes, None, dropped) if any(node.parent for node in nodes) else nodes
    dropped["from an unknown sender"] += sum(bool(node.text) for node in path if not node.role)
    kept = {node.id: node.time for node in path}
    documents = [
        Document(f"{id} {number}", f"attachments/{file.get('file_name') or 'pasted text'}", text, kept[id])
        for message in messages
        for number, file in enumerate(message.get("attachments") or ())
        if (id := message["uuid"]) in kept and (text := file.get("extracted_content"))
    ]
    return Conversation(row["uuid"], row.get("name"), time_of(row.get("created_at")), path, dropped, documents)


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


def _text(message: Row, dropped: Counter[str]) -> str:
    # The flat text can run the model's reasoning straight into its answer.
    if not (blocks := message.get("content")):
        return _NOTICE.sub("", message.get("text") or "").strip()
    dropped["of an unknown kind"] += sum(block.get("type") not in _TEXT_BLOCKS + _HIDDEN_BLOCKS for block in blocks)
    texts = (block.get("text") or "" for block in blocks if block.get("type") in _TEXT_BLOCKS)
    return "\n\n".join(filter(None, map(str.strip, texts)))
