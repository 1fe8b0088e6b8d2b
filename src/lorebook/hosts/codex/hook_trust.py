"""Whether the user has let Codex run our hooks. Codex records that review; Lorebook only reads it."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256

from lorebook.base.values.findings import Finding
from lorebook.hosts.commands import our_hooks
from lorebook.hosts.settings_files import Settings, effective


def obstacles(source: str, hooks: Settings, layers: Sequence[Settings]) -> list[Finding]:
    """Why Codex would skip our part of the `hooks` in the file `source`, given its layers of config."""
    if effective(layers, "features", "hooks") is False:
        detail = "Codex's hooks are turned off, so nothing is captured."
        return [Finding("codex", "fault", detail, "Run `codex features enable hooks`.")]
    for event, group_index, index, handler in our_hooks(hooks):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", event).lower()
        state = ("hooks", "state", f"{source}:{name}:{group_index}:{index}")
        if effective(layers, *state, "enabled") is False:
            detail = f"Lorebook's {event} hook is turned off in Codex."
            return [Finding("codex", "fault", detail, "Turn it on under /hooks in Codex.")]
        if effective(layers, *state, "trusted_hash") != _hash(name, handler):
            detail = "Codex skips Lorebook's hooks, and so nothing is captured, until you review them."
            command = "codex" if source.endswith(".json") else "lorebook codex"
            return [Finding("codex", "fault", detail, f"Start `{command}` and trust them when it asks.")]
    return []


def _hash(event: str, handler: Settings) -> str:
    definition = {"event_name": event, "hooks": [{"async": False, **handler}]}
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(canonical.encode()).hexdigest()}"
