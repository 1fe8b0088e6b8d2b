"""What holds for every host. Starting one takes seconds, so each test checks several things."""

import re
import shlex
from pathlib import Path

import pytest
from drivers import Claude, Codex, Gemini
from machine import PERSONA
from mock_model import REPLY

# Claude Code and Gemini CLI list a skill with its description, and Codex with its path.
SKILL = re.compile(r"Search and keep the user's long-term memory|lorebook/SKILL\.md")


def wire(host, how):
    if how in ("installed", "both"):
        host.install()
    if how in ("launched", "both"):
        host.launch()


@pytest.mark.parametrize("how", ["launched", "installed", "both"])
def test_a_turn_is_briefed_once_has_the_tools_and_is_stored_once(host, how, machine, model):
    (machine.project / host.instructions_file).write_text("Indent with tabs.")
    wire(host, how)
    model.on("", host.memory_tool("memory_remember", text="The staging port is 6543."))
    model.on("", host.memory_tool("memory_search", query="staging port"))
    write, permission = host.write_file("port.txt")
    model.on("", write)

    first, *_, last = host.ask("Note the port. 日本語も大丈夫?", *permission)

    assert host.own_prompt in first
    assert "Indent with tabs." in first
    assert first.count(PERSONA) == last.count(PERSONA) == 1
    assert host.memory_tool("memory_search").tool in first
    assert "memory_doctor" in first
    assert bool(SKILL.search(first)) == (how != "launched")
    (entry,) = [hit for hit in machine.lorebook("search", "staging")["hits"] if hit["kind"] == "entry"]
    assert last.count(entry["id"]) >= 2, "the results of both tools name the entry"
    prompt, reply = machine.messages()
    assert (prompt["text"], reply["text"]) == ("Note the port. 日本語も大丈夫?", REPLY)
    assert (machine.project / "port.txt").exists()
    assert [Path(file).name for file in reply["files"]] == ["port.txt"]


@pytest.mark.parametrize("how", ["launched", "installed"])
def test_the_briefing_holds_on_resume_and_after_compaction(host, how, machine):
    wire(host, how)
    host.ask("First question.")

    resumed = host.resume_and_compact("Second question.", summary="They asked twice.")
    assert "First question." in resumed
    assert resumed.count(PERSONA) == 1

    compacted = host.ask("Third question.", *host.resume)[-1]
    assert "They asked twice." in compacted
    assert compacted.count(PERSONA) == 1

    assert [message["text"] for message in machine.messages()] == [
        *("First question.", REPLY),
        *("Second question.", REPLY),
        *("Third question.", REPLY),
    ]


@pytest.mark.parametrize(
    ("host", "how"),
    # Only a context file reaches Gemini CLI's subagents, and only a launch can write one in time.
    [
        ("claude", "launched"),
        ("claude", "installed"),
        ("codex", "launched"),
        ("codex", "installed"),
        ("gemini", "launched"),
    ],
    indirect=["host"],
)
def test_a_subagent_is_briefed_and_not_captured(host, how, machine):
    wire(host, how)
    host.delegate("Count the lamps.")

    _, *later = host.ask("Get some help.")

    subagent = next(request for request in later if "Get some help." not in request or "x-openai-subagent" in request)
    assert "Count the lamps." in subagent
    assert subagent.count(PERSONA) == 1
    assert [message["text"] for message in machine.messages() if message["role"] == "user"] == ["Get some help."]


def test_a_plain_host_started_by_a_launched_one_is_briefed(host, model):
    wire(host, "both")
    call, permission = host.shell(shlex.join([host.name, *host.headless("Inner question.")]) + " </dev/null")
    model.on("", call)

    outer, inner, _ = host.ask("Ask yourself.", *permission)

    assert "Inner question." in inner
    assert outer.count(PERSONA) == inner.count(PERSONA) == 1


def test_a_launch_uses_its_persona_and_leaves_the_plain_command_without_memory(host, machine, model):
    machine.add_persona("bo", "You are Bo, who drives the ferry.")
    host.launch("--persona", "bo")
    model.on("", host.memory_tool("memory_remember", text="The ferry leaves at nine."))
    launched = host.ask("Launched question.")[0]
    host.command = [host.name]
    (plain,) = host.ask("Plain question.")

    assert "You are Bo" in launched
    assert PERSONA not in launched
    assert "lorebook" not in plain.lower()
    assert "lorebook" not in host.last_run.stderr.lower()
    assert machine.messages() == []
    assert [message["text"] for message in machine.messages("--persona", "bo")] == [
        "Launched question.",
        REPLY,
    ]
    assert machine.lorebook("search", "nine", "--persona", "bo")["hits"][0]["text"] == "The ferry leaves at nine."


def test_a_launch_passes_arguments_output_and_exit_status_through(host, machine):
    for arguments in (["--no-such-option"], ["mcp", "--help"]):
        plain = machine.run(host.name, *arguments, status=None)
        launched = machine.run(*machine.program, host.name, *arguments, status=None)
        assert (launched.returncode, launched.stdout) == (plain.returncode, plain.stdout)
        assert (plain.returncode == 0) == ("--help" in arguments)


def test_a_host_still_works_when_lorebook_is_gone(host, machine):
    machine.lorebook("install", host.name)
    executable = str(machine.program[0])
    for file in [
        *machine.home.glob(".*/**/*.json"),
        *machine.home.glob(".*/*.toml"),
        *machine.home.glob(".*.json"),
    ]:
        file.write_text(file.read_text().replace(executable, "/gone/lorebook"))
    if host.name == "codex":
        host.review()

    (request,) = host.ask("Anyone there?")

    assert "Anyone there?" in request
    assert "/gone/lorebook" in str(machine.lorebook("doctor", status=1))


def test_a_fact_told_to_one_host_reaches_the_model_in_the_next(machine, model):
    claude, codex, gemini = Claude(machine), Codex(machine), Gemini(machine)
    claude.install()
    codex.launch()
    gemini.install()

    claude.ask("We settled on Thursdays for releases.")
    (request,) = codex.ask("The mascot is a heron.")
    assert "Thursdays" in request, "the briefing says where the work stopped"

    model.on("", gemini.memory_tool("memory_search", query="releases"))
    before, after = gemini.ask("Remind me.")
    assert "heron" in before
    assert after.count("Thursdays") > before.count("Thursdays"), "the search finds the session before that"
