"""Codex as a model, with hooks and tools off as far as it allows."""

import json
from pathlib import Path

from lorebook.base.values.answers import Answer
from lorebook.hosts import settings_files
from lorebook.hosts.codex import wiring
from lorebook.hosts.contracts import Change, Launch

SESSION_VARIABLES: set[str] = set()

_FEATURES = "hooks shell_tool unified_exec apps plugins goals view_image image_generation sleep_tool memories"
SMALL_MODEL = ""


def request(folder: Path, model: str, instructions: str, schema: str) -> Launch:
    instructions_file = Change(folder / "instructions.md", instructions.encode(), "the instructions")
    schema_file = Change(folder / "schema.json", schema.encode(), "the schema")
    servers = settings_files.read(wiring.folder() / "config.toml").get("mcp_servers", ())
    settings = [
        *('web_search="disabled"', "agents.enabled=false", "project_doc_max_bytes=0"),
        f"model_instructions_file={json.dumps(str(instructions_file.path), ensure_ascii=False)}",
        # An empty table would leave the user's servers on, so each is turned off by name.
        *(f"mcp_servers.{name}.enabled=false" for name in servers),
    ]
    command = [
        *("codex", "exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--json"),
        *(["--model", model] if model else []),
        *(part for feature in _FEATURES.split() for part in ("--disable", feature)),
        *(part for setting in settings for part in ("-c", setting)),
        *("--output-schema", str(schema_file.path), "-"),
    ]
    return Launch(command, changes=[instructions_file, schema_file])


def answer(output: str) -> Answer:
    # `splitlines` would also split at characters that JSON leaves unescaped, such as U+2028.
    events = [json.loads(line) for line in output.split("\n") if line.startswith("{")]
    said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
    usage = [event["usage"] for event in events if "usage" in event][-1]
    return Answer(said[-1], (usage["input_tokens"], usage["output_tokens"]))
