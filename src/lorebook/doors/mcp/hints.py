"""What each tool tells a host about its effects. Hosts use this to decide when to ask the user."""

from mcp.types import ToolAnnotations

_READERS = ("search", "fetch", "_get", "_context", "_doctor", "_timeline", "_observe", "_status")
# A tool that is in neither list gets the cautious hints: it may destroy, and may do more when repeated.
_ADDITIVE = ("_remember", "_pending", "_access", "_sync", "_reflect", "_publish", "_create")
_IDEMPOTENT = ("_remember", "_pending", "_sync", "_forget", "_retract", "_save")


def is_reader(tool: str) -> bool:
    return tool.endswith(_READERS)


def hints(tool: str) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=is_reader(tool),
        destructive_hint=not tool.endswith(_READERS + _ADDITIVE),
        # A write is safe to repeat only if it names its batch, as ours does.
        idempotent_hint=tool.endswith(_READERS + _IDEMPOTENT) or tool == "memory_write",
        open_world_hint=tool == "memory_sync",
    )
