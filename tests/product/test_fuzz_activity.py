"""Damaged histories of what agents did, damaged data of other tools, and odd commands, output and patches."""

import json
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import InvalidInput, hosts
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.capture import inbox
from lorebook.hosts.activity import added_lines, branches, git_results, output, shell, tool_findings
from lorebook.hosts.codex import patches, results, scripts
from lorebook.hosts.gemini import shell_results
from lorebook.hosts.hook_event import ToolResult
from lorebook.store.memory import reftable

from support import claude_mem_sample, engram_sample
from support.environment import SAMPLES
from support.fuzzing import damage_rows, damaged, in_memory, made_of, new_book, samples, with_a_home
from support.host_samples import EXPECTED, here, place, place_antigravity, sequence
from support.mutating import dumps, mutated, torn

pytestmark = pytest.mark.slow


@contextmanager
def scratch_copy(folder):
    """Put a folder back as it was, once an example has damaged it."""
    with tempfile.TemporaryDirectory() as spare:
        shutil.copytree(folder, spare, dirs_exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(folder)
            shutil.copytree(spare, folder)


def check_damage_to(home, folder, pattern):
    files = sorted(folder.rglob(pattern))
    with new_book(home) as book:
        book.import_paths(folder)
        assert book.export(all=True), "The sample is not read even when it is whole."

    @with_a_home
    @given(st.sampled_from(files), st.data())
    def check(file, data):
        with scratch_copy(folder), new_book(home) as book, suppress(InvalidInput):
            if file.suffix == ".db":
                damage_rows(file, data.draw)
            else:
                file.write_bytes(data.draw(damaged(file.read_bytes(), file.name)))
            assert to_json(book.import_paths(folder)).encode()

    check()


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_damaged_tool_calls_are_imported_or_refused(home, tmp_path, host):
    check_damage_to(home, shutil.copytree(SAMPLES / "activity" / host, tmp_path / host), "*.jsonl")


@pytest.mark.parametrize("sample", [file.parent.relative_to(SAMPLES).as_posix() for file in EXPECTED])
def test_a_damaged_history_is_imported_or_refused(home, book, sample):
    place(sample)
    host = hosts.get(sample.partition("/")[0])
    check_damage_to(home, host.history.folder(book.config), "*.db" if host.name == "opencode" else "*.jsonl")


def test_a_damaged_history_of_antigravity_is_imported_or_refused(home):
    check_damage_to(home, place_antigravity(), "*.jsonl")


def test_a_damaged_database_of_claude_mem_is_imported_or_refused(home, tmp_path):
    check_damage_to(home, claude_mem_sample.write_database(tmp_path / "data/claude-mem.db").parent, "*.db")


@pytest.mark.parametrize("pattern", ["registry.json", "items.json", "0*.json", "*.*"])
def test_a_damaged_workspace_of_engram_is_imported_or_refused(home, tmp_path, pattern):
    check_damage_to(home, engram_sample.save(tmp_path / "workspace", engram_sample.SAMPLE), pattern)


@pytest.mark.parametrize("time", ["'soon'", "1e300"])
def test_a_row_of_opencode_with_no_time_costs_no_other_turn(book, time):
    place("opencode")
    (file,) = hosts.get("opencode").history.folder(book.config).glob("*.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute(f"UPDATE message SET time_created = {time} WHERE id = (SELECT min(id) FROM message)")
    report = book.import_paths(file)
    assert (report.added, report.skipped) == (2, {"torn or unknown line": 1})


def test_a_command_whose_id_is_no_text_is_kept(book, tmp_path):
    folder = shutil.copytree(SAMPLES / "activity/codex", tmp_path / "codex")
    for file in folder.rglob("rollout-*.jsonl"):
        file.write_text(re.sub(r'"(call_id|id)": ?"call_\w+"', lambda it: f'"{it[1]}": {it.start()}', file.read_text()))
    assert book.import_paths(folder).actions


def payloads_of(host):
    recorded = sequence(host) if (SAMPLES / host / "hook-sequence.jsonl").exists() else []
    files = samples(f"{host}/hooks/*.json", f"{host}/activity/agent_end.json")
    return recorded + [json.loads(file.read_bytes()) for file in files]


@pytest.mark.parametrize("host", ["copilot", "qwen", "cursor", "antigravity", "openclaw"])
def test_no_payload_of_these_hosts_blocks_the_inbox(home, host):
    if host == "antigravity":
        place_antigravity()
    elif host != "openclaw":
        place(host)
    payloads = json.loads(here(json.dumps(payloads_of(host))))

    @with_a_home
    @given(st.lists(st.sampled_from(payloads).flatmap(lambda payload: mutated(payload, most=2)), min_size=12))
    def check(payloads):
        with new_book(home) as book:
            for payload in payloads:
                # A hook turns any error of its own into a trace.
                with suppress(Exception):
                    event = hosts.get(host).hooks.read(json.loads(dumps(payload)), {})
                    inbox.post(Home(book.home), host, event, None, event.actions(Home(book.home), float("inf")))
            book.timeline()
            assert not inbox.waiting(Home(book.home))

    check()


COMMANDS = made_of(
    *"' \" ` $( ( ) { } \\ # ; && || | & > >> 2>&1 < << <<- <<< <<'EOF' EOF A=1 - -- -c -i -m ~ . \0 \ud83d".split(),
    *(f"{word} " for word in "cd cat sed git commit checkout switch gh pr create bash sudo env xargs find tee".split()),
    *(" ", " ", "\n", "\r\n", "\nEOF\n", "apply_patch ", "lorebook ", "curl ", "timeout ", "for ", "do ", "done"),
)
OUTPUT = made_of(
    *("Traceback (most recent call last):", '  File "a.py", line 1', "ValueError: ", "error: ", "FAILED "),
    *("[main ab12cd3] ", "https://github.com/a/b/pull/7", "Switched to branch '", "On branch ", "panic: "),
    *("Exit code: ", "Exit Code: ", "Process exited with code ", "Output:", "Wall time: ", '{"output":', '"metadata":'),
    *("\x1b[31m", "\x1b]", "\r", "\n", "\n", " ", "\0", "\ud83d", "٣", "9" * 5000, "1", "-", "{", "}", "[", "]", '"'),
)
PATCHES = made_of(
    *("*** Begin Patch", "*** End Patch", "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "),
    *("@@ ", "+", "-", "+++ b/", "--- a/", "a.py", "\n", "\n", "\r\n", "\\n", " ", "<private>", "\0", "'", '"', "`"),
    *("apply_patch <<'EOF'\n", "tools.apply_patch(", "tools.update_plan({plan:[", "{step:", "status:", "}", "]})"),
)


@in_memory
@given(COMMANDS, OUTPUT, st.booleans())
def test_no_command_or_output_is_an_error(command, printed, has_failed):
    assert len(output.error_lines(command, output.readable(printed), has_failed=has_failed)) <= 8
    assert all(hash in printed for hash, _ in git_results.commits(command, printed))
    assert all(address in printed for address in git_results.pull_requests(command, printed))
    assert branches.branch_shown(command, printed) in f"{command} {printed}"
    assert len(shell.as_stored(command)) <= 2 * len(command) + 20
    result = ToolResult(str(SAMPLES), command=command, output=printed, shell_reads_files=True)
    assert len(tool_findings.error_lines(result)) <= 8
    assert all(Path(file).is_file() for file in tool_findings.files_read(result))
    assert {shell.writes_to(command, "a.py"), shell.prints_page_or_memory(command)} <= {True, False}
    assert to_json([results.of_output(printed), vars(shell_results.parse(printed, "ok"))])


@in_memory
@given(PATCHES, OUTPUT)
def test_no_patch_or_script_is_an_error(text, printed):
    assert all(line in text for line in added_lines.added_by_diff(text))
    assert all(path in text for path in added_lines.added_by_patch(text))
    assert to_json([patches.in_command(text), scripts.plan_steps(text), scripts.unpatched_files(text, printed)])


@in_memory
@given(st.sampled_from(samples("reftable/*/reftable/*.ref")), st.data())
def test_a_damaged_reftable_gives_its_own_text_or_no_branch(table, data):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(table.parent, Path(folder, "reftable"))
        (copy / table.name).write_bytes(data.draw(torn(table.read_bytes())))
        assert any(reftable.head(folder) in file.read_bytes() for file in copy.iterdir())
