"""The registry of hosts. To add one, write a package here that defines a `HOST`, and add its name to `NAMES`."""

from lorebook.base.errors import NotFound

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from lorebook.hosts.host import Capability, Host

# A package has its host's name, with underscores for hyphens.
NAMES = ("claude", "codex", "gemini", "opencode", "copilot", "qwen", "pi", "cursor", "antigravity", "openclaw")
VENDORS = ("chatgpt", "claude.ai", "grok")
"""Chat services, which are known only through their exports."""


def get(name: str, capability: "Capability | None" = None) -> "Host":
    """Load one host's description and no other. Raises `NotFound` if it is unknown or lacks the capability."""
    if name in NAMES:
        host: Host = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["HOST"]).HOST
        if capability is None or host.has(capability):
            return host
    raise NotFound(f"No host {name!r}. Choose from: {', '.join(host.name for host in every(capability))}.")


def every(capability: "Capability | None" = None) -> "list[Host]":
    """All hosts, or those that have a capability, in the order of the registry."""
    return [host for host in map(get, NAMES) if capability is None or host.has(capability)]


def sender(name: str, payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> str:
    """Which host has run the hook of this name. Two of them also run the hooks that were installed for another."""
    if name == "claude" and "cursor_version" in payload:
        return "cursor"
    # A Claude Code that was started from within Copilot CLI may have the variable too, but sends no time.
    return "copilot" if name == "claude" and "COPILOT_PROJECT_DIR" in environ and "timestamp" in payload else name
