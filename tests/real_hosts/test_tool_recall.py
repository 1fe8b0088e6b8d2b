"""What was learned in one session reaches the model in the next, after a failure and after a read."""

import json

from drivers import Gemini
from machine import FAILING_COMMAND, FILE_WARNING, FIX, FIXED_COMMAND
from mock_model import REPLY, Call


def test_a_fix_and_a_warning_reach_the_model_and_are_not_captured_back(host, machine, model):
    host.install()
    (machine.project / "totals.py").write_text("rows = []\n")
    (fail, permission), (fix, _) = host.shell(FAILING_COMMAND), host.shell(FIXED_COMMAND)
    for step in (fail, fix, FIX):
        model.on("", step)
    host.ask(FILE_WARNING, *permission)
    machine.lorebook("index")

    # On a busy machine a hook can miss its deadline, and the next call then gets the text.
    read = host.read_file("totals.py")
    for step in (fail, fail, fail, read, read, read):
        model.on("", step)
    first, *_, failed, _, _, last = host.ask("Go on.", *permission)

    assert failed.count("header row") == first.count("header row") + 1
    assert last.count("printer relies") == failed.count("printer relies") + 1
    assert [message["text"] for message in machine.messages()] == [FILE_WARNING, FIX, "Go on.", REPLY]
    assert {error for *_, error in machine.commands()} == {"AssertionError: total is off by one", ""}
    machine.lorebook("import", machine.home / f".{host.name}")
    items = map(json.loads, machine.run(*machine.program, "export", "--all").stdout.splitlines())
    assert not [item for item in items if "From Lorebook" in json.dumps(item)]


def test_geminis_subagent_does_not_use_up_what_its_parent_is_told(machine, model):
    gemini = Gemini(machine)
    gemini.launch()
    (machine.project / "totals.py").write_text("rows = []\n")
    gemini.ask(FILE_WARNING)
    read = gemini.read_file("totals.py")
    task, done = {"agent_name": "generalist", "prompt": "Look."}, {"result": {"response": "Done."}}
    for step in (Call("invoke_agent", task), read, read, Call("complete_task", done), read, read):
        model.on("", step)

    *_, subagent, _, _, parent = gemini.ask("Go on.")

    assert "Go on." not in subagent
    assert subagent.count("about what you just read") == parent.count("about what you just read") == 1
