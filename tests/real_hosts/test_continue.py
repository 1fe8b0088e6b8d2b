"""`lorebook continue` in the real hosts."""

import pytest
from drivers import DRIVERS
from machine import FAILING_COMMAND, FAILURE_AND_FIX
from mock_model import Call

GOAL, TASK = "Make the totals round half even.", "Document the rounding"


def continued(machine, host, *arguments, input=""):
    """Run `continue` from another folder, without a terminal. Returns the model's last request."""
    elsewhere = machine.home / "elsewhere"
    elsewhere.mkdir(exist_ok=True)
    before = len(machine.model.requests)
    machine.run(*machine.program, "continue", "--all", *arguments, cwd=elsewhere, input=input)
    assert len(machine.model.requests) > before, host.name
    return machine.model.requests[-1]


@pytest.mark.parametrize(("name", "headless"), [("codex", "exec"), ("gemini", "-p")])
def test_work_begun_in_claude_code_is_continued_in_another_host(machine, model, name, headless):
    claude, other = DRIVERS["claude"](machine), DRIVERS[name](machine)
    machine.environment["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    claude.install()
    other.install()
    call, permission = claude.shell(FAILING_COMMAND)
    model.on(GOAL, Call("TaskCreate", {"subject": TASK, "description": TASK}))
    model.on(GOAL, call)
    claude.ask(GOAL, *permission)

    request = continued(machine, other, "--in", name, "--", headless)

    hand_over = request.partition("Take over the work")[2]
    assert [part for part in (GOAL, FAILURE_AND_FIX[0][-1].splitlines()[0], TASK) if part not in hand_over] == []
    newest = machine.lorebook("sessions")["sessions"][0]
    assert (newest["host"], newest["title"]) == (name, GOAL)


def test_each_host_resumes_its_own_session_from_another_folder(host, machine):
    host.install()
    host.ask(GOAL)
    headless = {"claude": ["-p"], "codex": ["exec"], "gemini": ["-p", "And now?"]}[host.name]

    request = continued(machine, host, "--", *headless, input="And now?")

    assert ("Take over the work" in request, GOAL in request) == (False, True)
    (session,) = machine.lorebook("sessions")["sessions"]
    assert session["turns"] == 2
