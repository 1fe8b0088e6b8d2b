"""Wiring Gemini CLI: one extension and one policy, both in files of our own.

No option passes hooks or servers, so a launch needs the extension too. Unless it is installed it lies
dormant, and the launch wakes it through a variable.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.launching import briefing_file, take_option
from lorebook.hosts.settings_files import Settings, lookup

LAUNCH_LIMIT = 24_000

UTILITIES = {"extension", "extensions", "gemma", "hook", "hooks", "mcp", "models", "skill", "skills"}

# Gemini CLI would also match a part of a name, such as another server's `mcp_files_read_file`.
_MATCHERS = {"AfterTool": "^(run_shell_command|read_file)$"}
_EVENTS = ("BeforeAgent", "AfterAgent", "SessionEnd", *_MATCHERS)

_PROGRAM = "LOREBOOK_GEMINI_PROGRAM"
_BRIEFING = "LOREBOOK_GEMINI_BRIEFING"
# On Windows, Gemini CLI always runs hooks in PowerShell.
_IF_LAUNCHED = f"if (!(Test-Path Env:{_PROGRAM})) {{ exit 0 }};" if system.IS_WINDOWS else f'[ -z "${_PROGRAM}" ] ||'

_POLICY = f"""\
# Lets Gemini CLI use Lorebook's tools without asking.
[[rule]]
mcpName = "{SERVER}"
toolName = "*"
decision = "allow"
priority = 100
"""


def folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini").absolute()


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    # In a context file `@path` includes that file, and recalled text must stay mere text.
    changes = briefing_file(_briefings() / f"{name}.md", re.sub(r"(?<!\S)@", r"\\@", briefing))
    if not installed_hook():
        changes += _files(home, dormant=True)
    environment = {_PROGRAM: commands.server(home)["command"], _BRIEFING: name}
    options = [f"--policy={path}" for path in _extra_policies(arguments)]
    # Extensions that `-e` does not name are left out.
    if take_option(arguments, "-e", "--extensions")[0]:
        options.append("--extensions=lorebook")
    notices = [f"{finding.detail} {finding.fix}" for finding in _switched_off()]
    return Launch(["gemini", *options, *arguments], environment, changes, notices)


def briefings(home: Home) -> list[Path]:
    return list(_briefings().glob("*.md"))


def install(home: Home) -> list[Change]:
    return [*_files(home, dormant=False), skill.add(_extension())]


def uninstall(home: Home) -> list[Change]:
    installed = [Change(change.path, None, change.summary) for change in install(home)]
    return installed + [Change(path, None, "a briefing") for path in briefings(home)]


def installed_hook() -> str | None:
    command = commands.wired_command(settings_files.read(_hooks_file()))
    return None if command is None or _PROGRAM in command else command


def obstacles(home: Home) -> list[Finding]:
    findings = list(_switched_off())
    paths = {Path(path).expanduser() for path in _user_settings().get("policyPaths") or ()}
    if paths and not paths & {_policy_file(), _policy_file().parent}:
        detail = "Gemini CLI reads only the policies in `policyPaths`, so Lorebook's tools are not approved."
        findings.append(Finding("gemini", "warning", detail, f"Add {_policy_file()} to that setting."))
    return findings


def _files(home: Home, *, dormant: bool) -> list[Change]:
    command, server = commands.hook_command(home, "gemini"), commands.server(home)
    if dormant:
        # Launches from several homes share these files, so the home comes from the environment.
        default = Home("~/.lorebook")
        command = f"{_IF_LAUNCHED} {commands.hook_command(default, 'gemini')}"
        # Gemini CLI passes over a server whose command is empty.
        server = commands.server(default) | {"command": f"${{{_PROGRAM}:-}}"}
    manifest = {
        "name": "lorebook",
        "version": "1.0.0",
        "description": "One persona and one memory across agents.",
        # GEMINI_CLI is set for the commands that the agent runs. A plain `gemini` among them thus finds no
        # such file, rather than a briefing that may be another project's, and is briefed by the hook.
        "contextFileName": f"{_briefings().name}/${{{_BRIEFING}:-none}}${{GEMINI_CLI:-}}.md",
        "mcpServers": {SERVER: server},
    }
    # The name shows while a hook runs, in place of its command.
    handler = commands.handler(command, timeout=commands.HOOK_SECONDS * 1000) | {"name": "lorebook"}
    hooks = commands.hook_table(dict.fromkeys(_EVENTS, handler), _MATCHERS)
    return [
        Change(_extension() / "gemini-extension.json", settings_files.to_json(manifest), "the MCP server"),
        Change(_hooks_file(), settings_files.to_json(hooks), "hooks"),
        Change(_policy_file(), _POLICY.encode(), "approval of the tools"),
    ]


def _extra_policies(arguments: Sequence[str]) -> list[str]:
    """`--policy` displaces the setting `policyPaths`, and either displaces the folder that holds ours."""
    if take_option(arguments, "--policy")[0]:
        return [str(_policy_file())]
    configured = _user_settings().get("policyPaths")
    return [*configured, str(_policy_file())] if configured else []


def _switched_off() -> Iterator[Finding]:
    user = _user_settings()
    scopes = lookup(settings_files.read(_extension().parent / "extension-enablement.json"), "lorebook", "overrides")
    working = PurePosixPath("/", Path.cwd().as_posix())  # On Windows a scope is written `/C:/work/*`.
    here = [scope for scope in scopes or () if working.is_relative_to(scope.strip("!*"))]
    servers = settings_files.read(folder() / "mcp-server-enablement.json")
    allowed, settings = lookup(user, "mcp", "allowed"), folder() / "settings.json"

    def fault(subject: str, fix: str) -> Finding:
        return Finding("gemini", "fault", f"Lorebook's {subject} turned off in Gemini CLI.", fix)

    hooks = user.get("hooksConfig")
    if lookup(hooks, "enabled") is False or "lorebook" in (lookup(hooks, "disabled") or ()):
        yield fault("hooks are", f"Turn them on under `hooksConfig` in {settings}.")
    if here and here[-1].startswith("!"):
        yield fault("extension is", "Run `gemini extensions enable lorebook`.")
    if lookup(servers, SERVER, "enabled") is False:
        yield fault("tools are", f"Run `gemini mcp enable {SERVER}`.")
    if SERVER in (lookup(user, "mcp", "excluded") or ()) or (allowed and SERVER not in allowed):
        yield fault("tools are", f"Allow `{SERVER}` under `mcp` in {settings}.")


def _user_settings() -> Settings:
    return settings_files.read(folder() / "settings.json", comments=True)


def _extension() -> Path:
    return folder() / "extensions" / "lorebook"


def _briefings() -> Path:
    return _extension() / "briefings"


def _hooks_file() -> Path:
    return _extension() / "hooks" / "hooks.json"


def _policy_file() -> Path:
    return folder() / "policies" / "lorebook.toml"
