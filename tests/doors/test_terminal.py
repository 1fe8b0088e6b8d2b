"""The command in a shell: help, completion, colour and pipes."""

import re
import shlex
import subprocess

import pytest

from support import surface
from support.environment import COMMAND
from support.helpers import load, on_a_terminal, said


def test_every_command_has_an_example():
    for context in surface.commands():
        example = re.search(r"Example: (.*)", context.command.help)
        assert example, context.command_path
        assert shlex.split(example[1])[0] == "lorebook"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("rem", {"remember", "remote"}),
        ("search --sc", {"--scope"}),
        ("install c", {"claude", "codex", "copilot", "cursor"}),
        ("config set sy", {"sync-interval"}),
        ("log --domain p", {"personal"}),
        ("import ./so", {"./so"}),
    ],
)
def test_the_shell_completes(cli, typed, expected):
    asked = {"_LOREBOOK_COMPLETE": "bash_complete", "COMP_WORDS": f"lorebook {typed}"}
    lines = cli(**asked, COMP_CWORD=str(len(typed.split()))).stdout.split()
    assert {line.partition(",")[2] for line in lines} == expected


def test_colour_is_only_for_a_terminal_that_wants_it(cli, book):
    book.remember("Releases ship on Tuesdays")
    assert "\x1b[" in on_a_terminal("search", "releases")
    for plain in (on_a_terminal("search", "releases", NO_COLOR="1"), cli("search", "releases").stdout):
        assert "Tuesdays" in plain
        assert "\x1b[" not in plain


@pytest.mark.parametrize("command", ["timeline --limit 0", "timeline --limit 0 --json", "export"])
def test_a_reader_that_leaves_early_gets_no_complaint(book, command):
    load(book, said(*["A line that fills the pipe. " * 20] * 500))
    with subprocess.Popen([COMMAND, *command.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_only_debug_prints_a_traceback(home):
    quiet, loud = (subprocess.run([COMMAND, *flag, "get", "x"], capture_output=True) for flag in ([], ["--debug"]))
    assert (b"Traceback" in quiet.stderr, b"Traceback" in loud.stderr) == (False, True)


def test_a_slip_is_met_with_what_was_meant(cli):
    assert "Did you mean search" in cli("serach", "x", status=2).stderr
    assert "before the command" in cli("search", "x", "--home", "y", status=2).stderr
    assert cli("-h").stdout == cli("help").stdout == cli("--help").stdout
    assert cli("help", "search").stdout == cli("search", "--help").stdout


def test_dash_h_alone_asks_for_help_and_is_not_taken_for_text(cli):
    for command in ("remember", "search"):
        assert cli(command, "-h").stdout == cli(command, "--help").stdout
    assert cli.json("log")["entries"] == []


def test_a_command_runs_with_progress_bars_turned_off(book):
    load(book, said("Where does the heron nest?", "The heron nests in Zürich."))
    screen = on_a_terminal("index", "--rebuild", TQDM_DISABLE="1")
    assert "Error" not in screen
    assert screen == on_a_terminal("index", TQDM_DISABLE="1")
