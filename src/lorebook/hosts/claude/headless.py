"""Claude Code as a model, with hooks and tools off."""

import json
from pathlib import Path

from lorebook.base.values.answers import Answer
from lorebook.hosts.contracts import Launch

SESSION_VARIABLES = {"CLAUDECODE", "CLAUDE_CODE_SESSION_ID"}
SMALL_MODEL = "haiku"


def request(folder: Path, model: str, instructions: str, schema: str) -> Launch:
    quiet = ["-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json"]
    chosen = ["--model", model] if model else []
    return Launch(["claude", *quiet, *chosen, "--system-prompt", instructions, "--json-schema", schema])


def answer(output: str) -> Answer:
    result = json.loads(output)
    usage, structured = result["usage"], result.get("structured_output")
    read = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
    return Answer(json.dumps(structured) if structured else str(result.get("result")), (read, usage["output_tokens"]))
