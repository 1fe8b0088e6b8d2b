"""A launch adds to what the user has configured or passes, and displaces none of it."""

import json

from drivers import Claude, Codex, Gemini
from machine import PERSONA


def hooks_that_say(text, event="UserPromptSubmit"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": f"echo {text}"}]}]}}


def test_claude_keeps_the_users_prompts_settings_and_servers(machine):
    claude = Claude(machine)
    claude.launch()
    notes = machine.write("notes.md", "From the user's file.")
    executable, *arguments = map(str, machine.program)
    server = {"command": executable, "args": [*arguments, "mcp"], "alwaysLoad": True}

    (request,) = claude.ask(
        "Hello.",
        *("--append-system-prompt", "From the user's option."),
        *("--append-system-prompt-file", notes),
        *("--settings", json.dumps(hooks_that_say("from-their-hook"))),
        *("--mcp-config", json.dumps({"mcpServers": {"theirs": server}})),
    )

    for text in (PERSONA, "From the user's file.", "From the user's option.", "from-their-hook"):
        assert text in request
    assert "mcp__theirs__memory_search" in request
    assert "mcp__lorebook__memory_search" in request
    assert len(machine.messages()) == 2


def test_codex_keeps_the_users_profile_overrides_and_hooks(machine):
    codex = Codex(machine)
    machine.write(".codex/work.config.toml", 'developer_instructions = "From the profile."')
    machine.write(
        ".codex/config.toml",
        '[[hooks.UserPromptSubmit]]\nhooks = [{type = "command", command = "echo their-hook"}]\n',
    )
    codex.launch()

    (request,) = codex.ask("Hello.", "-p", "work", "-c", "model_reasoning_effort=high")

    for text in (PERSONA, "From the profile.", "their-hook"):
        assert request.count(text) == 1
    assert '"effort": "high"' in request
    assert "mcp__lorebook__memory_search" in request
    assert len(machine.messages()) == 2


def test_codex_is_briefed_before_the_review_and_the_missing_review_is_reported(machine):
    codex = Codex(machine)
    machine.write(".codex/work.config.toml", 'developer_instructions = "From the \\"profile\\" 🦉"')
    codex.launch(review=False)

    (request,) = codex.ask("Hello.", "-p", "work")
    assert request.count(PERSONA) == request.count('From the \\"profile\\" 🦉') == 1
    assert "until you review them" in codex.last_run.stderr
    assert machine.messages() == []

    # As when the user gives the review at this very start.
    (request,) = codex.ask("Hello.", "--dangerously-bypass-hook-trust")
    assert request.count(PERSONA) == 1
    assert len(machine.messages()) == 2


def test_doctor_agrees_with_codex_about_the_review(machine):
    codex = Codex(machine)

    assert "until you review them" in str(machine.lorebook("install", "codex")["notices"])
    assert {hook["trustStatus"] for hook in codex.hooks()} == {"untrusted"}
    assert "until you review them" in str(machine.lorebook("doctor", status=1))

    codex.review()
    assert "until you review" not in str(machine.lorebook("doctor"))


def test_gemini_keeps_the_users_policies_and_folders(machine):
    gemini = Gemini(machine)
    gemini.launch()
    deny = '[[rule]]\ntoolName = "{}"\ndecision = "deny"\npriority = 500\n'
    machine.write(".gemini/policies/mine.toml", deny.format("glob"))
    policy = machine.write("other.toml", deny.format("grep_search"))
    library = machine.write("library/book.txt", "").parent
    (machine.lorebook_home / "personas/ada/SOUL.md").write_text(f"{PERSONA} Ask @keeper.md first.")

    (request,) = gemini.ask("Hello.", "--include-directories", library)
    assert "book.txt" in request
    assert '"name": "glob"' not in request
    assert '"name": "grep_search"' in request
    assert "@keeper.md first." in request, "text in a briefing is not taken for a file to include"

    (request,) = gemini.ask("Hello.", "--policy", policy)
    assert '"name": "grep_search"' not in request
    assert '"name": "mcp_lorebook_memory_search"' in request
