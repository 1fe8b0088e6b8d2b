"""Installing the plugin through OpenClaw's own command, reading the result back, and undoing it."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from lorebook import __version__
from lorebook.base.errors import InvalidInput, NotFound, Refused, Unavailable
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.settings import Config
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files
from lorebook.hosts.contracts import Change
from lorebook.hosts.file_changes import back_up
from lorebook.hosts.openclaw import HOST
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.hosts.openclaw.hook import with_prefix

_ID = "lorebook"
_ENTRY = f"plugins.entries.{_ID}"
_PERMISSION = f"{_ENTRY}.hooks.allowConversationAccess"
_HOOKS = ("before_prompt_build", "agent_end")
_SUBAGENTS = """
## Subagents

A subagent has no memory unless its task has the line `lorebook-domain: here`. It is then briefed from this chat's
memory, and its result is kept there.
"""


@dataclass(frozen=True)
class Report:
    """`agents` gives each agent's persona. `steps` are what was done, or in a dry run would be."""

    host: str
    dry_run: bool
    agents: dict[str, str]
    steps: list[str]
    backup: Path | None
    notices: list[str]


def chosen_agents(claw: OpenClaw, wanted: Sequence[str], *, every: bool) -> list[str]:
    known = claw.agents()
    is_unspecified = list(wanted) in ([], ["auto"])
    if every or (is_unspecified and len(known) == 1):
        return list(known)
    if is_unspecified:
        names = ", ".join(known)
        raise InvalidInput(f"OpenClaw has several agents: {names}. Name each with --agent, or add --all-agents.")
    for agent in wanted:
        if agent not in known:
            raise NotFound(f"OpenClaw has no agent {agent!r}. Choose from: {', '.join(known)}.")
    return list(dict.fromkeys(wanted))


def installed_agents(home: Home) -> list[str]:
    return list(_receipt(home).get("workspaces", ()))


def install(
    home: Home, claw: OpenClaw, personas: dict[str, str], tools: Sequence[Mapping[str, Any]], *, dry_run: bool
) -> Report:
    """The agents that have it already keep it. Every step can be repeated, so one that failed is simply run again."""
    receipt: dict[str, Any] = {"workspaces": {}, "allowed": None} | _receipt(home)
    receipt["workspaces"] |= {agent: str(claw.agents()[agent]) for agent in personas}
    visible = claw.setting("tools") or {}
    changes: dict[str, object] = {_PERMISSION: True}
    # Most profiles hide the tools of plugins, and so does a list. OpenClaw refuses to have both lists.
    allowing = "allow" if visible.get("allow") else "alsoAllow"
    is_hiding = visible.get("allow") or visible.get("profile") not in (None, "full")
    if is_hiding and _ID not in visible.get(allowing, ()):
        receipt["allowed"] = f"tools.{allowing}"
        changes[receipt["allowed"]] = [*visible.get(allowing, ()), _ID]
    steps = ["install the plugin", *(f"set {path}" for path in changes)]
    steps += [f"install the skill for {agent}" for agent in personas]
    if dry_run:
        return Report(HOST.name, True, personas, steps, None, [])
    backup = back_up(home, HOST.name, [Change(claw.settings, None, "the settings")])
    write_atomically(Path(home.folder("backups", HOST.name), "receipt.json"), json.dumps(receipt, indent=2).encode())
    with tempfile.TemporaryDirectory() as folder:
        plugin = _write_folder(Path(folder, "plugin"), _plugin(home, list(receipt["workspaces"]), tools))
        claw.run("plugins", "install", plugin, "--force", "--accept-capabilities")
        changes[f"{_ENTRY}.enabled"] = True
        batch = [{"path": path, "value": value} for path, value in changes.items()]
        claw.run("config", "set", "--batch-json", json.dumps(batch))
        skill = _write_folder(Path(folder, "skill"), {"SKILL.md": _skill()})
        for agent in personas:
            claw.run("skills", "install", skill, "--as", _ID, "--agent", agent, "--force")
    for fault in _check(home, claw):
        if fault.level == "fault":
            raise Unavailable(f"The plugin is installed, but does not work yet. {fault.detail} {fault.fix}")
    notices = ["If OpenClaw's gateway is running, restart it, or run `openclaw plugins reload lorebook`."]
    if visible.get("allow") and visible.get("profile") not in (None, "full"):
        notices.append("With both tools.profile and tools.allow, the profile may hide Lorebook's tools. Keep only one.")
    return Report(HOST.name, False, personas, steps, backup, notices)


def uninstall(home: Home, claw: OpenClaw, *, dry_run: bool) -> Report:
    receipt, has_plugin = _receipt(home), (claw.plugins / _ID).is_dir()
    skills = [folder for folder in map(_skill_folder, receipt.get("workspaces", {}).values()) if folder.is_dir()]
    steps = ["uninstall the plugin"] * has_plugin + [f"unset {_ENTRY}"] * (has_plugin or bool(receipt))
    steps += [f"delete {skill}" for skill in skills]
    if dry_run or not steps:
        return Report(HOST.name, dry_run, {}, steps, None, [])
    if not claw.is_available:
        raise Refused(
            "There is no `openclaw` on PATH, and Lorebook needs it to change OpenClaw's settings. Add it to PATH first."
        )
    backup = back_up(home, HOST.name, [Change(claw.settings, None, "the settings")])
    if has_plugin:
        claw.run("plugins", "uninstall", _ID, "--force")
    if claw.setting(_ENTRY) is not None:
        claw.run("config", "unset", _ENTRY)
    if (key := receipt.get("allowed")) and _ID in (allowed := claw.setting(key) or ()):
        rest = [name for name in allowed if name != _ID]
        claw.run("config", *(("set", key, json.dumps(rest), "--strict-json") if rest else ("unset", key)))
    for skill in skills:
        shutil.rmtree(skill)
        if not os.listdir(skill.parent):
            skill.parent.rmdir()
    Path(home.path("backups", HOST.name, "receipt.json")).unlink(missing_ok=True)
    return Report(HOST.name, False, {}, steps, backup, [])


def settings_file(config: Config) -> Path:
    return OpenClaw(config).settings


def examine(home: Home, config: Config) -> Iterator[Finding]:
    return _check(home, OpenClaw(config))


def _check(home: Home, claw: OpenClaw) -> Iterator[Finding]:
    """What OpenClaw itself says of the loaded plugin. That takes it several seconds."""
    again = "Run `lorebook install openclaw` again."
    if not (agents := installed_agents(home)):
        if claw.settings.is_file():
            yield Finding(HOST.name, "warning", "No OpenClaw agent has memory.", "Run `lorebook install openclaw`.")
        return
    folder = claw.plugins / _ID
    wired = settings_files.read(folder / "lorebook.json")
    if wired.get("command") != commands.program(home) or (folder / "index.js").read_bytes() != _script():
        yield Finding(HOST.name, "fault", "The plugin is missing, out of date, or calls another Lorebook.", again)
        return
    loaded = claw.ask("plugins", "inspect", _ID, "--runtime")
    hooks = {hook["name"] if isinstance(hook, dict) else hook for hook in loaded.get("typedHooks", ())}
    if loaded.get("plugin", {}).get("status") != "loaded":
        fix = "Run `openclaw plugins enable lorebook`."
        yield Finding(HOST.name, "fault", "OpenClaw does not load the plugin.", fix)
    elif not hooks.issuperset(_HOOKS):
        denied = f"{_ENTRY}.hooks.allowPromptInjection" if "agent_end" in hooks else _PERMISSION
        detail = "The plugin lacks a permission, without which it cannot capture or recall."
        yield Finding(HOST.name, "fault", detail, f"Run `openclaw config set {denied} true`.")
    elif not all((_skill_folder(path) / "SKILL.md").is_file() for path in _receipt(home)["workspaces"].values()):
        yield Finding(HOST.name, "warning", "An agent's workspace has lost the skill.", again)
    else:
        yield Finding(HOST.name, "ok", f"OpenClaw loads the hooks and the tools, for: {', '.join(agents)}.")


def _plugin(home: Home, agents: list[str], tools: Sequence[Mapping[str, Any]]) -> dict[str, bytes]:
    package = {"name": _ID, "version": __version__, "type": "module", "openclaw": {"extensions": ["./index.js"]}}
    documents = {
        "package.json": package,
        # With a `kind` of memory it would take the memory slot.
        "openclaw.plugin.json": {
            "id": _ID,
            "name": "Lorebook",
            "activation": {"onStartup": True, "onCommands": [_ID]},
            "contracts": {"tools": [tool["name"] for tool in tools]},
            "cliCommands": [{"name": _ID, "description": "Run a Lorebook command", "hasSubcommands": True}],
            "configSchema": {"type": "object", "additionalProperties": False, "properties": {}},
        },
        "lorebook.json": {"command": commands.program(home), "agents": agents, "tools": tools},
    }
    encoded = {name: json.dumps(document, indent=2).encode() for name, document in documents.items()}
    return {"index.js": _script(), **encoded}


def _script() -> bytes:
    return (files(__package__) / "plugin.js").read_bytes()


def _skill() -> bytes:
    """Without the command line, which knows no chat and would read the owner's memory from any of them."""
    text = (files("lorebook.hosts") / "SKILL.md").read_text(encoding="utf-8")
    return (with_prefix(text.partition("\n## Without the tools")[0]) + _SUBAGENTS).encode()


def _write_folder(folder: Path, contents: Mapping[str, bytes]) -> str:
    folder.mkdir()
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    return str(folder)


def _skill_folder(workspace: str) -> Path:
    return Path(workspace, "skills", _ID)


def _receipt(home: Home) -> dict[str, Any]:
    return settings_files.read(Path(home.path("backups", HOST.name, "receipt.json")))
