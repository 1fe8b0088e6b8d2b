"""The main job, in a throw-away home: two hosts' history, one live turn, a search, and the next briefing."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
COMMAND = Path(sys.executable).with_name("lorebook")
RECORDED_IN = "/home/sam/tidepool"


def scratch_environment(home: Path) -> dict[str, str]:
    """Only what Git and the model's download need comes from outside, and the model stays in the checkout."""
    passed = ("HF_HUB_", "SSL_", "HTTP", "NO_PROXY", "LANG", "TERM", "PATH", "SYSTEMROOT", "TEMP")
    environment = {name: value for name, value in os.environ.items() if name.upper().startswith(passed)}
    environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    return environment | {"HF_HUB_CACHE": str(EXAMPLES.parent / ".models"), "LOREBOOK_WORKER": "off"}


def main(home: Path) -> None:
    project = home / "tidepool"
    project.mkdir()
    (home / "history").mkdir()
    for transcript in (EXAMPLES / "transcripts").iterdir():
        text = transcript.read_text(encoding="utf-8").replace(RECORDED_IN, project.as_posix())
        (home / "history" / transcript.name).write_text(text, encoding="utf-8")

    environment = scratch_environment(home)

    def lorebook(*arguments: str, **payload: str) -> None:
        text = json.dumps(payload | {"session_id": "today", "cwd": str(project)}) if payload else ""
        print(f"\n$ {shlex.join(['lorebook', *arguments])}" + (f" <<< {payload['hook_event_name']}" if payload else ""))
        sys.stdout.flush()
        subprocess.run([COMMAND, *arguments], input=text, text=True, cwd=project, env=environment, check=True)

    lorebook("init", "--persona", "flint")
    lorebook("import", "../history")
    lorebook()
    prompt = "The relay should retry a failed charge five times, then page me."
    reply = "The relay retries five times with back-off. Paging is not wired up yet."
    lorebook("hook", "claude", hook_event_name="UserPromptSubmit", prompt_id="turn-1", prompt=prompt)
    lorebook("hook", "claude", hook_event_name="Stop", prompt_id="turn-1", last_assistant_message=reply)
    lorebook("remember", "Never call the payment gateway inside a transaction", "--type", "decision")
    lorebook("index")
    lorebook("search", "why were people billed twice?", "--limit", "3")
    lorebook("brief")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="lorebook-demo-") as folder:
        main(Path(folder).resolve())
