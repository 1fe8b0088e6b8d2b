"""Every host's history, and other tools' data, come out the same however their import is cut off."""

import random
import shutil
from collections import Counter
from contextlib import suppress

import pytest
from launcher import Launcher
from scene import KILLS, SEED

from lorebook import InvalidInput, Lorebook, hosts

from support import claude_mem_sample, engram_sample
from support.environment import SAMPLES
from support.host_samples import NAMES, place, place_antigravity

ROUNDS = -(-KILLS // 70)


@pytest.fixture
def folders(book, tmp_path):
    for name in NAMES[:-1]:
        place(name)
    return [
        *(hosts.get(name).history.folder(book.config) for name in NAMES[:-1]),
        place_antigravity(),
        shutil.copytree(SAMPLES / "activity", tmp_path / "activity"),
        claude_mem_sample.write_database(tmp_path / "data/claude-mem.db").parent,
        engram_sample.save(tmp_path / "workspace", engram_sample.SAMPLE),
    ]


def new_home(folder, like):
    folder.mkdir(mode=0o700)
    shutil.copy(like / "config.toml", folder)
    return folder


def everything(home):
    """Entries may get new ids in each home, so they are compared by what they hold."""
    with Lorebook.open(home) as book:
        items = Counter((item.kind, item.session, item.state, item.text) for item in book.export(all=True))
        actions = book.actions(all=True, limit=0)
        return items + Counter((action.id, action.text, action.status, action.exit, action.error) for action in actions)


def test_imports_that_are_killed_end_like_one_that_is_not(home, folders, tmp_path):
    chance, kills = random.Random(SEED), 0
    with Launcher(f"{tmp_path}/") as launcher:
        whole = new_home(tmp_path / "whole", home)
        work = {folder: launcher.run("--home", whole, "import", folder).work for folder in folders}
        expected = everything(whole)
        assert sum(key[0] == "action" for key in expected) > 20
        for round in range(ROUNDS):
            cut = new_home(tmp_path / f"cut-{round}", home)
            for folder in folders:
                for share in sorted(chance.random() for _ in range(4)):
                    kills += launcher.run("--home", cut, "import", folder, kill_after=share * work[folder]).was_killed
                assert launcher.run("--home", cut, "import", folder).status == 0
            assert everything(cut) == expected
    assert kills >= len(folders) * ROUNDS


def test_transcripts_that_are_read_while_they_are_written_end_like_whole_ones(home, folders, tmp_path):
    """The domain is given, because the start of a transcript may not yet say which project it belongs to."""
    chance = random.Random(SEED)
    folders = [folder for folder in folders if any(folder.rglob("*.jsonl"))]
    files = {file: file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.jsonl"))}
    with Lorebook.open(whole := new_home(tmp_path / "whole", home), domain="personal") as book:
        book.import_paths(folders)
    for round in range(ROUNDS):
        with Lorebook.open(growing := new_home(tmp_path / f"growing-{round}", home), domain="personal") as book:
            for share in (*sorted(chance.random() for _ in range(6)), 1):
                for file, data in files.items():
                    file.write_bytes(data[: int(share * len(data))])
                for folder in folders:
                    # A folder is refused until one of its transcripts has a whole line.
                    with suppress(InvalidInput):
                        book.import_paths(folder)
        assert everything(growing) == everything(whole)
