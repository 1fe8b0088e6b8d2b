"""The Linux side of `test_a_linux_home_and_a_windows_home_share_one_memory`: `linux_home.py before|after FOLDER`."""

import json
import subprocess
import sys
from pathlib import Path

step, shared = sys.argv[1], Path(sys.argv[2])
project = shared / "linux" / "tidepool"


def lorebook(*arguments, **payload):
    environment = {"HOME": project.parent, "LOREBOOK_WORKER": "off", "LOREBOOK_PASSPHRASE": "a long passphrase"}
    command = [Path(sys.executable).with_name("lorebook"), *arguments]
    options = {"cwd": project, "env": environment, "stdout": subprocess.PIPE, "text": True, "check": True}
    return subprocess.run(command, input=json.dumps(payload), **options).stdout


if step == "before":
    (project / ".git").mkdir(parents=True)
    (project / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    (project / ".git" / "config").write_text('[remote "origin"]\n\turl = git@example.com:sam/tidepool.git\n')
    lorebook("config", "set", "embedder", "off")
    turn = {"session_id": "linux", "prompt_id": "linux-1", "cwd": str(project)}
    lorebook("hook", "claude", hook_event_name="UserPromptSubmit", prompt="Which queue?", **turn)
    lorebook("hook", "claude", hook_event_name="Stop", last_assistant_message="The queue is NATS, naïvely.", **turn)
    lorebook("remote", "add", "origin", shared / "remote")
    (project.parent / ".lorebook/personas/default/MEMORY.md").write_text("- Written on Linux\n")
    lorebook("sync")
else:
    lorebook("sync")
    assert "Größe is 東京" in lorebook("search", "Größe")
    memory = (project.parent / ".lorebook/personas/default/MEMORY.md").read_bytes()
    assert b"- Written on Linux\n- Written on Windows\n" in memory, memory
    print("The Linux home has what the Windows home wrote.")
