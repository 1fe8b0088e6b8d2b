"""Memory as a person reads it on a terminal, and as a program reads it from a pipe."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import click
import pytest

from lorebook.doors.cli.screen import Screen, cells, day_and_time

from support.helpers import claude_turn, load, on_a_terminal, said, write_lines

LONG = "The herons left the reeds because the water rose. " * 30
COMMAND = f"count --birds {'--and-another-flag ' * 8}--last"


def read(*arguments, columns=80):
    return click.unstyle(on_a_terminal(*arguments, COLUMNS=str(columns))).replace("\r\n", "\n")


@pytest.fixture
def talk(book):
    """One turn, with a long reply that holds a block of code and an escape sequence."""
    call = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": f"make herons # {LONG}"}}
    reply = f"{LONG}\x1b[2J\n```sh\n{COMMAND}\n```"
    rows = claude_turn(
        "t1", "Why did the heron leave?", call, reply, cwd=Path.cwd(), at=datetime(2026, 3, 1, 9, 5).astimezone()
    )
    book.import_paths(write_lines(Path.home() / "s1.jsonl", rows))
    book.remember(LONG)
    return book.timeline()[-1]


@pytest.mark.parametrize("columns", [60, 120])
def test_lines_fit_the_terminal_and_stored_text_cannot_drive_it(talk, columns):
    for command in ("search herons", "log", "timeline", "actions", "status", "doctor", ""):
        screen = on_a_terminal(*command.split(), COLUMNS=str(columns))
        assert "\x1b[2J" not in screen
        assert "Error" not in screen
        # A path or a command in backticks is never broken.
        assert not [line for line in screen.splitlines() if cells(line) > columns and not {"/", "`"} & set(line)]


def test_a_search_marks_other_forms_of_its_words_and_no_small_words(talk):
    screen = on_a_terminal("search", "the", "heron")
    assert set(re.findall(r"\x1b\[33m\x1b\[1m(\w+)", screen)) == {"heron", "herons"}


def test_a_person_gets_readable_dates_and_a_program_gets_iso_ones(cli, talk):
    for command in (["search", "leave"], ["sessions"], ["timeline"], ["get", talk.id], ["status"]):
        assert "1 Mar 2026 at 09:05" in read(*command), command
        assert "2026-03-01" in cli(*command).stdout, command
    now = datetime.now().replace(hour=12, minute=0)
    assert [day_and_time(now - timedelta(days)) for days in (0, 1)] == ["today at 12:00", "yesterday at 12:00"]


def test_a_list_shortens_a_message_and_get_shows_it_whole_with_its_code_unbroken(cli, talk):
    assert re.search(r"… \d+ more lines.*`lorebook get ID`", read("timeline"), re.S)
    assert LONG in cli("timeline").stdout
    for name in (talk.id, "session:s1"):
        whole = read("get", name)
        assert LONG.strip() in " ".join(whole.split())
        assert f"  {COMMAND}\n" in whole


def test_a_terminal_gets_five_hits_unless_it_asks_and_json_is_the_same_anywhere(cli, book):
    load(book, *(said(f"Heron number {number} has landed", session=f"s{number}") for number in range(8)))
    assert [read("sessions", *limit).count(" 1 turn") for limit in ([], ["--limit", "10"])] == [5, 8]
    counts = [len(re.findall(r"^\[", read("search", "heron", *limit), re.M)) for limit in ([], ["--limit", "7"])]
    assert counts == [5, 7]
    assert json.loads(read("search", "heron", "--json")) == cli.json("search", "heron")


def test_wrapping_counts_wide_characters_and_keeps_commands_and_addresses_whole():
    screen, address = Screen(41), "https://example.com/" + "a" * 50
    assert [cells(line) for line in screen.wrap("鷺" * 30)] == [40, 20]
    assert screen.wrap(f"- To go on with the work, run `lorebook continue --all` at {address}") == [
        "- To go on with the work, run",
        "  `lorebook continue --all` at",
        f"  {address}",
    ]


def test_the_words_between_two_commands_are_wrapped():
    text = f"`{'long ' * 14}one` and then a good many ordinary words, of which none is code, `ls`"
    assert max(map(cells, Screen(41).wrap(text))) <= 40
