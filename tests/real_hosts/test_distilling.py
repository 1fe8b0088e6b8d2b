"""Each real host as the background model."""

import json

from mock_model import Call


def test_a_host_distills_without_tools_and_fires_none_of_our_hooks(host, machine, model):
    host.install()
    (machine.project / "notes.txt").write_text("Contents of a file")
    prompt = f"We use NATS, as @{machine.project}/notes.txt says"
    rows = [{"id": 1, "session": "s", "role": "user", "text": prompt, "time": "2026-03-01"}]
    machine.lorebook("import", machine.write("chat.jsonl", json.dumps(rows)))
    (message,) = machine.messages()
    entry = {"type": "decision", "subject": "queue", "text": "The queue is NATS", "reason": "", "actor": "user"}
    entry |= {"status": "decided", "replaces": [], "closes": []}
    entry["quotations"] = [{"message": message["id"], "quote": "We use NATS"}]
    evaluation = {"entries": [entry], "dispositions": [], "summary": ""}
    model.on("We use NATS", Call("StructuredOutput", evaluation) if host.name == "claude" else json.dumps(evaluation))

    machine.lorebook("distill", "configure", host.name, "--yes")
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
