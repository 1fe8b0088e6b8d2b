"""Where something was said, for a host that serves chats."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Chat:
    """`local` is the host's own command line or web page.

    `id` is a DM's peer, a group, `GROUP:N` for a topic, or a cron job. For a subagent it is the domain that its task
    names, and `parent` is the chat that started it. A chat `is_fresh` when the model has none of its history.
    """

    kind: Literal["local", "dm", "group", "topic", "cron", "subagent"]
    agent: str
    channel: str = ""
    id: str = ""
    sender: str = ""
    speaker: str = ""
    workspace: str = ""
    is_fresh: bool = False
    is_incognito: bool = False
    parent: "Chat | None" = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Chat":
        return cls(**{**fields, "parent": cls.of(fields["parent"]) if fields.get("parent") else None})

    @property
    def domain(self) -> str:
        """The chat's own domain, before owners and bindings are applied."""
        parts = (self.kind, self.id) if self.kind == "cron" else (self.kind, self.channel or "unknown", self.id)
        return re.sub(r"[^!-~]", lambda found: f"%{ord(found[0]):02X}", ":".join(parts))
