"""The commands that an installation gives each host never change by a byte.

Codex trusts a hook by a hash of its definition, and silently skips one that has changed. The other hosts' settings
stay on disk across an upgrade, and `doctor` would call them out of date.
"""

import json
import tomllib
from pathlib import Path

import pytest

from support.environment import COMMAND

pytestmark = pytest.mark.not_on_windows("Windows has other commands, which tests/windows/ runs.")


@pytest.fixture(params=["the usual home", "another home"])
def program(request, home, tmp_path):
    """The arguments that choose a home, and the same as a shell reads them."""
    if request.param == "the usual home":
        return [], ""
    return ["--home", f"{tmp_path}/my lore"], f" --home '{tmp_path}/my lore'"


def installed(name):
    text = (Path.home() / name).read_text()
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)


def check_hooks(name, expected, **matchers):
    """A later version may add events, but the released ones stay as they are."""
    hooks = installed(name)["hooks"]
    assert {event: hooks[event] for event in expected} == {
        event: [{"hooks": [handler]}] for event, handler in expected.items()
    }
    usual = next(iter(expected.values()))
    for event, matcher in matchers.items():
        assert hooks[event] == [{"matcher": matcher, "hooks": [usual]}]


def test_claude_code(cli, program):
    arguments, quoted = program
    cli(*arguments, "install", "claude")
    handler = {"type": "command", "command": f"{COMMAND}{quoted} hook claude || true", "timeout": 10}
    events = ("SessionStart", "SubagentStart", "UserPromptSubmit", "Stop", "SessionEnd")
    check_hooks(
        ".claude/settings.json", dict.fromkeys(events, handler), PostToolUse="Bash|Read", PostToolUseFailure="Bash"
    )
    assert installed(".claude/settings.json")["permissions"] == {"allow": ["mcp__lorebook"]}
    server = {"command": COMMAND, "args": [*arguments, "mcp"], "alwaysLoad": True}
    assert installed(".claude.json") == {"mcpServers": {"lorebook": server}}


def test_codex(cli, program):
    arguments, quoted = program
    cli(*arguments, "install", "codex")
    handler = {"type": "command", "command": f"{COMMAND}{quoted} hook codex || true", "timeout": 10}
    expected = dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), handler)
    check_hooks(".codex/hooks.json", expected | {"SessionEnd": handler | {"timeout": 3}}, PostToolUse="Bash")
    assert installed(".codex/config.toml")["mcp_servers"]["lorebook"] == {
        "command": COMMAND,
        "args": [*arguments, "mcp"],
        "env_vars": ["LOREBOOK_HOME", "LOREBOOK_MEMORY_WINDOW", "LOREBOOK_PERSONA", "LOREBOOK_WORKER"],
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred"],
        "startup_timeout_sec": 30,
    }


def test_gemini_cli(cli, program):
    arguments, quoted = program
    cli(*arguments, "install", "gemini")
    command = f"{COMMAND}{quoted} hook gemini || true"
    handler = {"type": "command", "command": command, "timeout": 10000, "name": "lorebook"}
    events = ("BeforeAgent", "AfterAgent", "SessionEnd")
    check_hooks(
        ".gemini/extensions/lorebook/hooks/hooks.json",
        dict.fromkeys(events, handler),
        AfterTool="^(run_shell_command|read_file)$",
    )
    manifest = installed(".gemini/extensions/lorebook/gemini-extension.json")
    assert manifest["mcpServers"] == {"lorebook": {"command": COMMAND, "args": [*arguments, "mcp"]}}
