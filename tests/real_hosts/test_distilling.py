"""Each real host as the background model."""

import json
import os
import pty
import re
import subprocess

from drivers import DRIVERS
from mock_model import Call

from support.helpers import eventually


def test_a_host_distills_without_tools_and_fires_none_of_our_hooks(host, machine, model):
    host.install()
    (machine.project / "notes.txt").write_text("Contents of a file")
    prompt = f"We use NATS, as @{machine.project}/notes.txt says"
    rows = [{"id": 1, "session": "s", "role": "user", "text": prompt, "time": "2026-03-01"}]
    machine.lorebook("import", machine.write("chat.jsonl", json.dumps(rows)))
    (message,) = machine.messages()
    entry = {"type": "decision", "subject": "queue", "text": "The queue is NATS", "reason": "", "actor": "user"}
    entry |= {"status": "decided", "personal": False, "replaces": [], "closes": []}
    entry["quotations"] = [{"message": message["id"], "quote": "We use NATS"}]
    evaluation = {"entries": [entry], "dispositions": [], "summary": ""}
    model.on("We use NATS", Call("StructuredOutput", evaluation) if host.name == "claude" else json.dumps(evaluation))

    machine.lorebook("distill", "configure", host.name, "--yes", "--no-check")
    machine.lorebook("worker", "stop")
    machine.environment["LOREBOOK_WORKER"] = "off"
    report = machine.lorebook("distill", "--all", "--since", "2026-01-01")

    assert (report["entries"], report["tokens"] > 0) == (1, True)
    assert not list(machine.lorebook_home.glob("inbox/*"))
    request = model.requests[0]
    assert "You distill part of a conversation" in request
    assert not any(
        text in request for text in ("lorebook:briefing", "memory_search", "Contents of a file", host.own_prompt)
    )
    for folder in (".claude", ".codex", ".gemini"):
        machine.run(*machine.program, "import", machine.home / folder, status=None)
    assert len(machine.messages()) == 1


def test_after_a_yes_in_init_a_finished_session_is_in_the_next_briefing(machine, model):
    claude, instructions = DRIVERS["claude"](machine), "You distill part of a conversation"

    def evaluation():
        (message,) = re.findall(r'"id\\":\\"(\w{12})\\",\\"role\\":\\"user', model.requests[-1])
        entry = {"type": "decision", "subject": "queue", "text": "The queue is NATS", "reason": "", "actor": "user"}
        entry |= {"status": "decided", "personal": False, "replaces": [], "closes": []}
        entry["quotations"] = [{"message": message, "quote": "We use NATS"}]
        return Call("StructuredOutput", {"entries": [entry], "dispositions": [], "summary": "A broker was chosen."})

    model.on("Releases ship on Tuesdays", Call("StructuredOutput", {"entries": [], "dispositions": [], "summary": ""}))
    keyboard, terminal = pty.openpty()
    # Yes to installing into the hosts, and yes to distilling.
    os.write(keyboard, b"y\ny\n\x04")
    command = [*machine.program, "init", "--persona", "ada"]
    screen = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    subprocess.run(command, cwd=machine.project, env=machine.environment, timeout=120, check=True, **screen)

    model.on("We use NATS", "Noted.")
    model.on(instructions, evaluation)
    claude.ask("We use NATS from now on.")
    eventually(lambda: machine.lorebook("status")["backlog"]["applied"], 120)
    briefed = claude.ask("What is next?")[0]
    assert ("The queue is NATS" in briefed, "A broker was chosen." in briefed) == (True, True)
