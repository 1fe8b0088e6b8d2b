"""Gemini CLI as a model, with hooks and tools off."""

import json
from pathlib import Path

from lorebook.base.values.answers import Answer, with_schema
from lorebook.hosts.contracts import Change, Launch

SESSION_VARIABLES = {"GEMINI_CLI"}

_DENY_ALL = b'[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
SMALL_MODEL = ""


def request(folder: Path, model: str, instructions: str, schema: str) -> Launch:
    settings = Change(folder / ".gemini/settings.json", b'{"hooksConfig": {"enabled": false}}', "the settings")
    system = Change(folder / "instructions.md", with_schema(instructions, schema).encode(), "the instructions")
    policy = Change(folder / "deny.toml", _DENY_ALL, "the policy")
    # With `--skip-trust` in place of the variable, the folder's settings would not apply, and hooks would fire.
    environment = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SYSTEM_MD": str(system.path)}
    chosen = ["--model", model] if model else []
    quiet = ["-e", "none", "--allowed-mcp-server-names", "none", "--policy", str(policy.path), "-o", "json"]
    command = ["gemini", *chosen, *quiet, "-p", "Distill the episode above."]
    return Launch(command, environment, [settings, system, policy])


def answer(output: str) -> Answer:
    result = json.loads(output)
    used = [model["tokens"] for model in result["stats"]["models"].values()]
    read = sum(tokens["prompt"] for tokens in used)
    return Answer(result["response"], (read, sum(tokens["total"] for tokens in used) - read))
