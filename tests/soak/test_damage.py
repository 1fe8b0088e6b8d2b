"""Damaged files. What is derived mends itself or names the command that does; the log is kept, and restored."""

import random
import re
import shutil

import pytest
from scene import SEED, Model

from lorebook import Lorebook, Unavailable
from lorebook.search import segment_checksums

from support.helpers import found, load, said

PAGE = 4096
WORDS = [f"word{number}x" for number in range(120)]


def overwrite(file, start, size):
    with open(file, "r+b") as stream:
        stream.seek(start)
        stream.write(random.Random(f"{SEED} {start}").randbytes(size))


HARMS = {
    "header": lambda file: overwrite(file, 0, min(64, file.stat().st_size)),
    "middle": lambda file: overwrite(file, file.stat().st_size // 3, file.stat().st_size // 3),
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: file.unlink(),
}


@pytest.fixture
def filled(home):
    """A closed home, with a backup of its first half."""
    with Lorebook.open() as book:
        load(book, said(*(f"heron {word}" for word in WORDS[:60]), session="early"))
        book.backup()
        load(book, said(*(f"heron {word}" for word in WORDS[60:]), session="late"))
    return home


def each_harm(home, pattern, harms=HARMS):
    """The same home again and again, with one harm done to one file."""
    shutil.copytree(home, whole := home.with_name("whole"))
    files = sorted(home.glob(pattern))
    assert files
    # One of each kind.
    for file in {file.name.lstrip("0123456789abcdef"): file for file in files}.values():
        for name, harm in harms.items():
            shutil.rmtree(home)
            shutil.copytree(whole, home)
            print(file.name, name)
            harm(file)
            yield name


def as_told(act):
    """Do something; and if that fails, what the message says, and then the same again."""
    with Lorebook.open() as book:
        try:
            return act(book)
        except Unavailable as error:
            command = re.search("`lorebook (.*?)`", str(error))
            assert command, error  # noqa: PT017
            assert command[1] == "index --rebuild"
            book.index(rebuild=True)
            return act(book)


def check_whole(book):
    assert sorted(found(book, "heron", limit=200)) == sorted(f"heron {word}" for word in WORDS)
    for word in WORDS[::17]:
        assert found(book, f'"heron {word}"')[:1] == [f"heron {word}"]
    book.remember("An egret")
    assert book.index().indexed == len(WORDS) + 1
    assert found(book, "egret") == ["An egret"]


@pytest.mark.parametrize("pattern", ["state.db", "*/keywords/*.*"])
def test_a_damaged_cache_mends_itself_or_says_how(filled, pattern):
    for _ in each_harm(filled, f"cache/*/{pattern}"):
        as_told(check_whole)


def test_a_large_damaged_keyword_file_is_mended_by_indexing(filled, monkeypatch):
    monkeypatch.setattr(segment_checksums, "_SMALL", 0)
    for _ in each_harm(filled, "cache/*/*/keywords/[0-9a-f]*.*", {name: HARMS[name] for name in ("header", "middle")}):
        with Lorebook.open() as book:
            book.search("heron word7x")
            book.index()
            check_whole(book)


def test_garbled_text_in_the_state_is_blamed_on_the_state(filled):
    (state,) = filled.glob("cache/*/state.db")
    state.write_bytes(state.read_bytes().replace(b"word7x", b"\xff" * 6))
    as_told(check_whole)


def test_damaged_vectors_are_computed_again(filled):
    def vectors(book):
        book.index()
        if warnings := book.search("heron").warnings:
            raise Unavailable(warnings[0])
        return [file.read_bytes() for file in filled.glob("cache/*/*/*.vectors")]

    with Model() as model:
        with Lorebook.open() as book:
            book.use_embedder("openai:mock", url=model.url)
            before = vectors(book)
        harms = HARMS | {"width": lambda file: file.write_bytes(b"\x10\0" + file.read_bytes()[2:])}
        for _ in each_harm(filled, "cache/*/*/*.vectors", harms):
            assert as_told(vectors) == before


def test_a_damaged_record_of_a_remote_is_read_again(filled, tmp_path):
    with Lorebook.open() as book:
        book.add_remote("origin", tmp_path / "remote", passphrase=None)
        book.sync()
    for _ in each_harm(filled, "remotes/origin/ledger.db"):
        (report,) = as_told(Lorebook.sync)
        assert (report.failures, report.sent) == ([], 0)


def lose_a_page(log):
    """One of the last that hold events, so that the backup does not have them."""
    overwrite(log, log.read_bytes().index(b"heron word100x") // PAGE * PAGE, PAGE)


LOG_HARMS = {name: HARMS[name] for name in ("header", "middle", "cut", "emptied")} | {
    "page": lose_a_page,
    "text": lambda log: log.write_bytes(log.read_bytes().replace(b"word100x", b"\xff" * 8)),
    "json": lambda log: log.write_bytes(log.read_bytes().replace(b"word100x", b'"' * 8)),
}
# Of the 60 messages that came after the backup.
MOST_LOST = {"page": 20, "text": 1, "json": 1}


@pytest.mark.parametrize("harm", LOG_HARMS)
def test_a_damaged_log_is_noticed_kept_as_it_is_and_restored(filled, cli, harm):
    LOG_HARMS[harm](log := filled / "log.db")
    damaged, backups = log.read_bytes(), sorted(filled.glob("backups/*.db"))
    with Lorebook.open() as book:
        for act in (lambda: book.index(rebuild=True), book.backup):
            with pytest.raises(Unavailable, match=r"log\.db is damaged.*`lorebook restore`"):
                act()
    assert (log.read_bytes(), sorted(filled.glob("backups/*.db"))) == (damaged, backups)
    cli.hook("claude", "Stop", last_assistant_message="heron meanwhile", prompt_id="t1")

    with Lorebook.open() as book:
        assert book.restore().set_aside.read_bytes() == damaged
        held = found(book, "heron", limit=200)
        assert [finding for finding in book.doctor() if finding.level == "fault"] == []
    whole = {f"heron {word}" for word in (*WORDS, "meanwhile")}
    assert {f"heron {word}" for word in (*WORDS[:60], "meanwhile")} <= set(held) <= whole
    assert len(held) == len(set(held)) >= len(whole) - MOST_LOST.get(harm, 60)


@pytest.mark.parametrize("harm", LOG_HARMS)
def test_the_doctor_finds_a_damaged_log(filled, harm):
    LOG_HARMS[harm](filled / "log.db")
    with Lorebook.open() as book:
        assert "Run `lorebook restore`." in [finding.fix for finding in book.doctor() if finding.level == "fault"]


def test_with_no_backup_what_can_be_read_is_restored(filled):
    shutil.rmtree(filled / "backups")
    LOG_HARMS["text"](filled / "log.db")
    with Lorebook.open() as book:
        book.restore()
        assert len(found(book, "heron", limit=200)) == len(WORDS) - 1


def test_what_a_remote_has_of_a_lost_log_comes_back(filled, tmp_path):
    with Lorebook.open() as book:
        book.add_remote("origin", tmp_path / "remote", passphrase=None)
        book.sync()
    HARMS["header"](filled / "log.db")
    with Lorebook.open() as book:
        book.restore()
        book.sync()
        check_whole(book)
