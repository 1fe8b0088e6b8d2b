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
    review = f"Start `{'codex' if source.endswith('.json') else 'lorebook codex'}` and trust"
    warnings = []
    for event, group_index, index, handler in our_hooks(hooks):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", event).lower()
        state = ("hooks", "state", f"{source}:{name}:{group_index}:{index}")
        matcher = hooks["hooks"][event][group_index].get("matcher")
        # Capture and the briefing work without the hook that follows a tool.
        is_optional = event == "PostToolUse"
        if effective(layers, *state, "enabled") is False:
            detail, fix = f"Lorebook's {event} hook is turned off in Codex.", "Turn it on under /hooks in Codex."
        elif effective(layers, *state, "trusted_hash") == _hash(name, matcher, handler):
            continue
        elif is_optional:
            detail = "Codex skips the hook that recalls after a command, until you review it."
            fix = f"{review} it when it asks."
        else:
            detail = "Codex skips Lorebook's hooks until you review them, so nothing is captured there."
            fix = f"{review} them when it asks."
        if not is_optional:
            return [Finding("codex", "fault", detail, fix)]
        warnings.append(Finding("codex", "warning", detail, fix))
    return warnings


def _hash(event: str, matcher: str | None, handler: Settings) -> str:
    definition = {"event_name": event, "hooks": [{"async": False, **handler}]}
    if matcher is not None:
        definition["matcher"] = matcher
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(canonical.encode()).hexdigest()}"
