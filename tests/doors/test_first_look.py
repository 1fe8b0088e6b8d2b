"""What a newcomer sees first: the help, `lorebook` by itself, and the end of `init`."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from lorebook.doors.cli.main import cli as root

from support.helpers import claude_turn, on_a_terminal, repository, write_lines


@pytest.fixture
def history(home, monkeypatch):
    """Claude Code's transcripts of two projects. The working folder is the one that was worked on last."""
    talks = {"birch": "Rename the invoice export columns", "atlas": "Fix the webhook signature mismatch"}
    for name, prompt in talks.items():
        folder = repository(Path.home() / name)
        rows = claude_turn(name, prompt, f"Done: {prompt}.", cwd=folder, session=f"about-{name}")
        write_lines(Path.home() / ".claude" / "projects" / name / f"about-{name}.jsonl", rows)
    monkeypatch.chdir(folder)


def words(text):
    return " ".join(text.split())


def listed_commands(help):
    return re.findall(r"^  ([a-z]+)  ", help, re.M)


def test_the_help_shows_a_dozen_commands_and_the_way_to_the_rest(cli):
    everyday = cli("--help").stdout
    assert len(listed_commands(everyday)) == 12
    assert "`lorebook help --all`" in everyday
    assert listed_commands(cli("help", "--all").stdout) == root.list_commands(None)


def test_with_no_home_it_points_to_init_and_creates_nothing(cli, home):
    shutil.rmtree(home)
    before = sorted(Path.home().rglob("*"))
    assert "lorebook init" in cli().stdout
    assert sorted(Path.home().rglob("*")) == before


@pytest.mark.parametrize("folder", ["atlas", "."])
def test_init_ends_with_the_users_own_history_and_commands_that_work(cli, history, monkeypatch, folder):
    monkeypatch.chdir(Path.home() / folder)
    ending = cli("init", "--yes").stdout
    assert re.search(r"Your projects\n  ~.atlas +1 session, the last today\n  ~.birch ", ending)
    assert re.search("Your last session.*\n  Fix the webhook signature mismatch\n", ending)
    search, sessions, resume = map(shlex.split, re.findall(r"^  lorebook (\S+(?: \S+)*)", ending, re.M)[:3])
    assert search[:2] == ["search", "webhook signature mismatch"]
    assert cli.json(*search)["hits"][0]["session"] == "about-atlas"
    assert cli.json(*sessions)["sessions"][0]["id"] == cli.json(*resume)["session"] == "about-atlas"


def test_a_suggested_search_has_only_plain_words_and_counts_as_no_recall(book, history):
    rows = claude_turn("t", 'Run $(reboot) "now" `id` on staging cluster', "No.", cwd=Path.cwd(), session="odd")
    book.import_paths(write_lines(Path.home() / "odd.jsonl", rows))
    with book.open() as here:
        assert here.summary().query == "staging cluster"
        assert here.status().retrieved == 0


def test_a_second_init_does_not_ask_about_a_host_that_is_installed(cli, history):
    cli("init", "--yes")
    screen = on_a_terminal("init", typed="n\n")
    assert (screen.count("[Y/n]"), "Claude Code: installed." in screen) == (1, True)
    assert "Claude Code: installed." in cli("init").stdout


def test_by_itself_it_says_where_things_stand(cli, history):
    cli("import", Path.home() / ".claude")
    assert "This project has 1 session." in cli().stdout
    assert "lorebook init" in cli().stdout
    cli("install", "claude")
    assert "installed in Claude Code" in cli().stdout
    assert "lorebook init" not in cli().stdout
    elsewhere = cli(cwd=repository(Path.home() / "new")).stdout
    assert all(part in elsewhere for part in ("This project has no history yet", "Your projects", "sessions --all"))


def test_by_itself_it_says_why_nothing_is_captured(cli, history):
    cli("install", "claude")
    cli("pause")
    assert "`lorebook resume`" in words(cli().stdout)
    cli("resume")
    cli("exclude", ".")
    assert "is excluded" in words(cli().stdout)
    assert "is excluded" not in words(cli(cwd=Path.home() / "birch").stdout)
    cli("exclude", "--remove", ".")
    Path(".lorebook.toml").write_text("capture = false")
    assert ".lorebook.toml" in cli().stdout


def test_hooks_that_a_host_will_not_run_are_named_wherever_capture_is_reported(cli, history):
    assert "not installed in any host" in words(cli("status").stderr)
    cli("install", "codex")
    for told in (cli().stdout, cli("status").stderr):
        assert "Codex skips Lorebook's hooks" in words(told)


def test_a_proposed_rule_is_not_counted_as_an_entry(book):
    book.remember("Always squash commits", type="rule", origin="agent")
    book.remember("Releases ship on Tuesdays")
    assert (book.summary().entries, book.summary().candidates) == (1, 1)
