"""Claude.ai: conversations, projects and memories."""

import re
from collections import Counter
from collections.abc import Iterator

from lorebook.base.jsonl import Row
from lorebook.base.values.items import Role
from lorebook.capture.importers.vendors.trees import Conversation, Document, Node, branch, time_of

_ROLES: dict[str, Role] = {"human": "user", "assistant": "assistant"}
_NOTICE = re.compile(r"```\s*This block is not supported[^`]*```")
_UNSPOKEN = ("thinking", "tool_use", "tool_result", "injected_prompt_block")


def conversation(row: Row) -> Conversation:
    dropped, said = Counter[str](), row.get("chat_messages") or []
    nodes = [
        Node(
            one["uuid"],
            one.get("parent_message_uuid"),
            time_of(one.get("created_at")),
            _ROLES.get(str(one.get("sender")).strip().lower()),
            _text(one, dropped),
        )
        for one in said
    ]
    path = branch(nodes, None, dropped) if any(node.parent for node in nodes) else nodes
    dropped["from an unknown sender"] += sum(bool(node.text) for node in path if not node.role)
    kept = {node.id: node.time for node in path}
    documents = [
        Document(
            f"{one['uuid']} {number}", f"attachments/{file.get('file_name') or 'pasted text'}", text, kept[one["uuid"]]
        )
        for one in said
        for number, file in enumerate(one.get("attachments") or ())
        if one["uuid"] in kept and (text := file.get("extracted_content"))
    ]
    return Conversation(row["uuid"], row.get("name"), time_of(row.get("created_at")), path, dropped, documents)


def documents(row: Row) -> Iterator[Document]:
    """Those of a project, or of the account's memory."""
    time, folder = time_of(row.get("updated_at") or row.get("created_at")), f"projects/{row.get('name')}"
    yield Document(f"{row.get('uuid')} instructions", f"{folder}/instructions", row.get("prompt_template") or "", time)
    for one in row.get("docs") or ():
        yield Document(
            one["uuid"],
            f"{folder}/{one.get('filename')}",
            one.get("content") or "",
            time_of(one.get("created_at")) or time,
        )
    memories = {"conversations": row.get("conversations_memory"), **(row.get("project_memories") or {})}
    for name, text in memories.items():
        yield Document(f"{row.get('account_uuid')} {name}", f"memory/{name}", text or "", None)
    for one in row.get("memory_files") or ():
        name = one["path"].lstrip("/")
        yield Document(
            f"{row.get('account_uuid')} /{name}",
            f"memory/{name}",
            one.get("content") or "",
            time_of(one.get("updated_at")),
        )


def _text(message: Row, dropped: Counter[str]) -> str:
    # The flat text can run the model's reasoning straight into its answer.
    if not (blocks := message.get("content")):
        return _NOTICE.sub("", message.get("text") or "").strip()
    dropped["of an unknown kind"] += sum(
        block.get("type") not in ("text", "voice_note", *_UNSPOKEN) for block in blocks
    )
    texts = (block.get("text") or "" for block in blocks if block.get("type") in ("text", "voice_note"))
    return "\n\n".join(filter(None, map(str.strip, texts)))
