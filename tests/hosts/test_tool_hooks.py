"""What each host's payload says after a tool has run."""

import json

import pytest

from lorebook import hosts
from lorebook.hosts.activity import tool_findings
from lorebook.hosts.hook_event import ToolResult

from support.environment import SAMPLES

ERROR = "AssertionError: total is off by one"
CODEX_TRANSCRIPT = next((SAMPLES / "activity" / "codex").glob("rollout-*T11-25-*"))
GEMINI_TRANSCRIPT = next((SAMPLES / "activity" / "gemini").glob("session-*"))


def result_of(host, sample, **changes):
    payload = json.loads((SAMPLES / host / "hooks" / f"{sample}.json").read_text())
    return hosts.get(host).hooks.read(payload | changes, {}).tool


@pytest.mark.parametrize(
    ("host", "sample", "errors", "files"),
    [
        ("claude", "PostToolUseFailure.command", [ERROR], []),
        ("claude", "PostToolUse.masked-failure", [ERROR], []),
        ("claude", "PostToolUse.in-subagent", [], []),
        ("claude", "PostToolUse.background", [], []),
        ("claude", "PostToolUse.read", [], ["/home/sam/project/cart.py"]),
        ("codex", "PostToolUse.failed-command", [ERROR], []),
        ("codex", "PostToolUse.command", [], []),
        ("gemini", "AfterTool.failed-command", [ERROR], []),
        ("gemini", "AfterTool.command", [], []),
        ("gemini", "AfterTool.read", [], ["/home/sam/project/cart.py"]),
    ],
)
def test_recorded_payloads(host, sample, errors, files):
    result = result_of(host, sample)
    assert (tool_findings.error_lines(result), tool_findings.files_read(result)) == (errors, files)


def test_a_refusal_an_interruption_and_a_missing_file_ask_nothing():
    assert result_of("claude", "PostToolUseFailure.command", error="Error: permission denied") is None
    assert result_of("claude", "PostToolUseFailure.command", is_interrupt=True) is None
    assert result_of("gemini", "AfterTool.failed-read") is None


def test_codexs_transcript_gives_the_status_and_the_folder_that_its_payload_lacks(tmp_path):
    transcript = tmp_path / "rollout.jsonl"
    transcript.write_text(CODEX_TRANSCRIPT.read_text().replace("file:///home/sam/project", "file:///srv/my%20shop"))
    changes = {"tool_response": "the lock is held\n", "transcript_path": str(transcript)}

    failed, passed = (result_of("codex", f"PostToolUse.{name}", **changes) for name in ("failed-command", "command"))

    assert (tool_findings.error_lines(failed), failed.folder) == (["the lock is held"], "/srv/my shop")
    assert tool_findings.error_lines(passed) == []


def test_geminis_subagent_is_known_by_the_call_that_waits_for_it(tmp_path):
    rows = GEMINI_TRANSCRIPT.read_text().splitlines(keepends=True)
    started = next(number for number, row in enumerate(rows) if "invoke_agent" in row) + 1

    def subagent(length):
        (tmp_path / "session.jsonl").write_text("".join(rows[:length]))
        return result_of("gemini", "AfterTool.read", transcript_path=str(tmp_path / "session.jsonl")).subagent

    assert [bool(subagent(length)) for length in (started - 1, started, started + 1)] == [False, True, False]


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("cat cart.py missing.py", ["cart.py"]),
        ("sed -n '1,80p' cart.py && nl -ba 'my src/tax.py' | sed -n 1,9p", ["cart.py", "my src/tax.py"]),
        ("cd 'my src' && head -n 5 tax.py", ["my src/tax.py"]),
        ("bash -lc 'cat cart.py; tail cart.py'", ["cart.py"]),
        ("sed -i s/a/b/ cart.py", []),
        ("cat cart.py > copy.py", []),
        ("grep total cart.py; python cart.py", []),
    ],
)
def test_the_shell_reads_files_only_where_the_host_has_no_tool_for_it(tmp_path, command, read):
    (tmp_path / "my src").mkdir()
    for name in ("cart.py", "my src/tax.py"):
        (tmp_path / name).touch()

    result = ToolResult(str(tmp_path), command=command, shell_reads_files=True)

    assert tool_findings.files_read(result) == [str(tmp_path / name) for name in read]
    assert tool_findings.files_read(ToolResult(str(tmp_path), command=command)) == []
