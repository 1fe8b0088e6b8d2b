"""The page of limits is true, and what passes a limit is turned away in words, by a process too small to hold it."""

import json
import os
import re
import struct
import subprocess
import zipfile

import pytest
import zstandard

from lorebook.base import limits

from support.environment import COMMAND, ROOT
from support.helpers import claude_turn, found, load, said, texts, write_lines
from support.systems import resource_limits

CAP = 768 * limits.MIB
HUGE = 10**9
UNITS = {"KB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": 2**10, "MiB": 2**20}
ROW = json.dumps(said("The heron flies")[0]).encode()
CHAT = json.dumps(
    {"uuid": "c", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Heron", "created_at": 1.7e9}]}
).encode()
DEEP = b'{"a":' * 500_000


def test_the_page_states_every_limit():
    rows = re.findall(
        r"(?m)^\|[^|]+\| ([\d,]+) ?(\w*).*\| `(\w+)` \|$", (ROOT / "docs/reference/limits.md").read_text("utf-8")
    )
    stated = {name: int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper() and name != "MIB"}


def capped(*arguments, stdin=subprocess.DEVNULL):
    """The command's exit status, and all that it says."""
    resource = resource_limits()
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        stdin=stdin,
        # Each thread's stack counts against the cap, and these libraries start one for every core.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "TOKIO_WORKER_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not re.search("Traceback|MemoryError", done.stderr)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def sparse(path, *parts):
    """A number among the parts stands for so many NUL bytes, which take no room on the disk."""
    with path.open("wb") as file:
        for part in parts:
            file.seek(part, os.SEEK_CUR) if isinstance(part, int) else file.write(part)
        file.truncate()
    return path


@pytest.mark.parametrize(
    ("name", "parts", "words"),
    [
        ("line.jsonl", (ROW, b'\n{"text": "', HUGE, b'"}\n', ROW), "is over 64 MB"),
        ("deep.jsonl", (DEEP, b"\n", ROW), "is nested too deeply"),
        ("long.json", (b'[{"chat_messages": "', HUGE, b'"},', CHAT, b"]"), "over 200,000,000 characters"),
        ("deep.json", (b'[{"chat_messages": ', DEEP, b",", CHAT, b"]"), "is nested too deeply"),
    ],
)
@pytest.mark.slow
def test_a_part_that_passes_a_limit_is_skipped_and_the_rest_is_read(book, tmp_path, name, parts, words):
    status, output = capped("import", sparse(tmp_path / name, *parts))
    assert (status, words in output, len(book.timeline(all=True))) == (0, True, 1), output


@pytest.mark.parametrize(
    ("name", "parts", "words"),
    [
        ("line.jsonl", (b'{"text": "', HUGE), "one line of over 64 MB"),
        ("rows.json", (b"[\n   ", HUGE), "over 256 MiB"),
        ("note.md", (b"# Heron\n", HUGE), "is over 10 MB"),
    ],
)
@pytest.mark.slow
def test_a_file_that_passes_a_limit_is_left_out(book, tmp_path, name, parts, words):
    assert words in capped("import", sparse(tmp_path / name, *parts))[1]
    assert found(book, "heron", all=True) == []


@pytest.mark.parametrize(
    ("method", "claimed", "words"),
    [
        (zipfile.ZIP_DEFLATED, HUGE, "too many times its size"),
        (zipfile.ZIP_DEFLATED, 100, "is damaged"),
        (zipfile.ZIP_BZIP2, 100, "unusual method"),
    ],
)
def test_a_zip_bomb_is_refused_whatever_size_it_claims(home, tmp_path, method, claimed, words):
    with zipfile.ZipFile(file := tmp_path / "export.zip", "w", method) as archive:
        archive.writestr("conversations.json", b" " * 10**6)
    data = bytearray(file.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, claimed)
    file.write_bytes(data)
    status, output = capped("import", file)
    assert (status, words in output) == (1, True), output


def zstd_bomb(*, states_its_size):
    packer = zstandard.ZstdCompressor(level=1).compressobj(size=HUGE if states_its_size else -1)
    return b"".join([*(packer.compress(b" " * 10**6) for _ in range(HUGE // 10**6)), packer.flush()])


def test_a_batch_that_is_a_bomb_is_refused(cli, tmp_path):
    cli("remote", "add", "folder", tmp_path / "remote", "--no-encryption")
    cli("remember", "The heron flies")
    cli("push")
    folder = next((tmp_path / "remote").rglob("batches"))
    (folder / f"{'a' * 12}-{'a' * 12}").write_bytes(zstd_bomb(states_its_size=True))
    (folder / f"{'b' * 12}-{'b' * 12}").write_bytes(zstd_bomb(states_its_size=False))
    status, output = capped("pull")
    assert (status, output.count("over 256 MiB")) == (1, 2), output


def test_a_huge_team_file_or_bundle_is_refused(book, tmp_path):
    book.configure_team("platform", member="ann")
    (inbox := tmp_path / "team/lorebook-team/inbox/bob").mkdir(parents=True)
    sparse(inbox / "record.md", b"---\n", HUGE)
    assert "is over 200 KB" in capped("team", "import", tmp_path / "team")[1]
    assert "is over 256 MiB" in capped("team", "import", sparse(tmp_path / "bundle.json", b'{"ki', HUGE))[1]


@pytest.mark.parametrize(("part", "words"), [(DEEP, "RecursionError"), (HUGE, "over 64 MB")], ids=["deep", "huge"])
def test_a_payload_that_passes_a_limit_leaves_a_trace_and_spares_the_host(home, tmp_path, part, words):
    with sparse(tmp_path / "payload", part).open("rb") as payload:
        assert capped("hook", "claude", stdin=payload) == (0, "")
    assert words in (home / "trace.jsonl").read_text()


def test_a_huge_file_of_a_persona_holds_up_nothing(book):
    book.remember("The heron flies")
    sparse(book.personas.path("default") / "MEMORY.md", b"# Heron\n", HUGE)
    status, output = capped("search", "heron")
    assert (status, "over 10 MB" in output, "The heron flies" in output) == (0, True, True), output


def test_an_archive_of_openclaw_that_is_a_bomb_is_skipped(home, tmp_path):
    (file := tmp_path / "s.jsonl.deleted.1.zst").write_bytes(zstd_bomb(states_its_size=False))
    assert "over 256 MiB" in capped("import", file)[1]


def test_a_message_that_is_too_long_keeps_its_start_and_says_so(book, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_CHARACTERS", 100)
    rows = said("heron " * 100)
    assert load(book, rows).warnings == ["Only the first 100 characters of a message are kept."]
    (text,) = texts(book.timeline())
    assert (len(text), text[:5], "cut off" in text, load(book, rows).already_there) == (100, "heron", True, 1)


def test_a_turn_keeps_its_first_files(book, tmp_path):
    edits = [{"type": "tool_use", "input": {"file_path": f"{number}.py"}} for number in range(150)]
    book.import_paths(write_lines(tmp_path / "t.jsonl", claude_turn("t", "Go", *edits, "Done", cwd=os.getcwd())))
    assert list(book.timeline()[-1].files) == [f"{number}.py" for number in range(limits.FILES_OF_A_TURN)]
