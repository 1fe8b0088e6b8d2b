"""How long a host waits for the capture hook, a briefing and the hooks after tools, with a warm worker."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from common import against_bare_python, hook, lorebook, scratch_user

# It has the words that make redaction compile and run its dearest pattern.
REPLY = "The token is refreshed hourly, and the API key comes from the environment. " * 20
PASSED = "".join(f"tests/test_ledger.py::test_case_{number} PASSED\n" for number in range(40)) + "40 passed in 1.20s"
FAILED = "Exit code 1\nTraceback (most recent call last):\nModuleNotFoundError: No module named 'ledger_native'"
SOURCE = "def total(prices):\n    return sum(prices)\n" * 150


def fixed_earlier() -> str:
    """The transcript of a session that met the error and fixed it."""
    contents: list[tuple[str, object]] = [("user", "Run the import.")]
    for id, command, output in ("a", "python load.py", FAILED), ("b", "make native", ""), ("c", "python load.py", ""):
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": bool(output)}
        contents += ("assistant", [call]), ("user", [result])
    contents.append(("assistant", "The ledger_native extension was not compiled. Running `make native` fixed it."))
    common = {"sessionId": "fixed", "promptId": "fix", "cwd": os.getcwd(), "timestamp": "2026-03-01T09:00:00Z"}
    rows = (common | {"type": role, "message": {"content": content}} for role, content in contents)
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def after_tool(name: str, event: str = "PostToolUse", **fields: object) -> tuple[str, Callable[[int], None]]:
    def run(round: int) -> None:
        # A session is told each thing only once.
        answers.setdefault(name, []).append(bool(hook(event, session_id=f"{name}-{round}", **fields)))

    return name, run


def read(path: str) -> dict[str, object]:
    return {"tool_name": "Read", "tool_input": {"file_path": os.path.abspath(path)}, "tool_response": {"file": SOURCE}}


answers: dict[str, list[bool]] = {}
with scratch_user() as home:
    for number in range(200):
        hook("Stop", session_id=f"earlier-{number // 20}", prompt_id=f"earlier-{number}", last_assistant_message=REPLY)
    for number in range(50):
        lorebook("remember", f"Decision number {number} is about releases.")
    lorebook("remember", "Totals in src/ledger.py are in cents, because floats lost money.", "--type", "decision")
    Path(home, "fixed.jsonl").write_text(fixed_earlier())
    lorebook("import", str(home / "fixed.jsonl"))
    lorebook("index")
    command = {"tool_name": "Bash", "tool_input": {"command": "python load.py"}}
    tool_hooks = [
        after_tool("tool hook, quiet: command", **command, tool_response={"stdout": PASSED}),
        after_tool("tool hook, quiet: read", **read("src/cart.py")),
        after_tool("tool hook, speaks: failure", "PostToolUseFailure", **command, error=FAILED),
        after_tool("tool hook, speaks: read", **read("src/ledger.py")),
    ]
    against_bare_python(
        {
            "capture hook": lambda round: hook("Stop", prompt_id=f"turn-{round}", last_assistant_message=REPLY),
            "briefing hook": lambda round: json.loads(hook("SessionStart", source="startup")),
            **dict(tool_hooks),
        }
    )
    assert json.loads(lorebook("status", "--json"))["messages"] == 262
    for name, spoke in answers.items():
        # On a busy machine a few may miss their deadline.
        assert sum(spoke) > 0.9 * len(spoke) if "speaks" in name else not any(spoke), name
