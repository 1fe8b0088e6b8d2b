"""Commands, settings and tool arguments of the tools that Lorebook replaces, mapped to ours."""

from collections.abc import Mapping

from lorebook.base.values.references import Reference

_COMMANDS = {
    "list": "persona list",
    "show": "persona show",
    "verify": "doctor",
    "semantic service-install": "config set worker-resident true",
    "snapshot refresh": "projection refresh --memory-blocks",
    "summary refresh": "projection refresh --memory-blocks",
    "handoff refresh": "projection refresh --memory-blocks",
}
_SETTINGS = {"default-engram": "default-persona", "memory-window": "memory-window", "claw-path": "claw-path"}
_ARGUMENTS = {"memory_search": {"maxResults": "limit"}, "memory_get": {"path": "id"}}

TOOLS = {
    "relic": ("relic_archive_search", "relic_archive_pending", "relic_memory_write", "relic_engram_create"),
    "crystal": ("crystal_search", "crystal_remember", "crystal_forget", "crystal_status"),
}


def command(words: list[str]) -> list[str]:
    if words[:1] == ["config"] and words[1:2] and (key := _SETTINGS.get(words[1])):
        has_value = any(not word.startswith("--") for word in words[2:])
        return ["config", "set" if has_value else "get", key, *words[2:]]
    for count in (1, 2):
        if ours := _COMMANDS.get(" ".join(words[:count])):
            return [*ours.split(), *words[count:]]
    return words


def arguments(tool: str, given: Mapping[str, object]) -> dict[str, object]:
    """Translate a tool's arguments. The tool ignores those with no meaning here, such as `minScore` and `root`."""
    found = {_ARGUMENTS.get(tool, {}).get(name, name): value for name, value in given.items()}
    if tool == "memory_search" and isinstance(most := given.get("maxResults"), int):
        found["limit"] = max(1, min(most, 50))
    if tool == "memory_search" and found.get("scope") == "auto":
        found["scope"] = "all"
    if tool == "memory_get" and isinstance(id := found.get("id"), str) and not Reference.parse(id).commit:
        commit, start = found.get("commit"), found.get("line_start")
        pinned = f"@{commit}:" if commit and commit != "HEAD" else ""
        found["id"] = pinned + id + (f":{start}-{found.get('line_end') or start}" if start else "")
    return found
