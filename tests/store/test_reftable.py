"""The branch of a repository whose refs are in tables, where the file HEAD names only a placeholder."""

import shutil
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.store.memory.project_keys import branch_of

SAMPLES = Path(__file__).parents[1] / "samples" / "reftable"


def checkout(sample):
    shutil.copytree(SAMPLES / sample, ".git")
    return str(Path.cwd())


@pytest.mark.parametrize(
    ("sample", "branch"), [("sha256", "retry/limits"), ("switched", "größe-" + "x" * 130), ("detached", "")]
)
def test_the_latest_table_that_has_head_names_the_branch(home, sample, branch):
    assert branch_of(checkout(sample)) == branch


def test_a_table_that_is_cut_short_or_gone_names_no_wrong_branch(home):
    folder = checkout("sha256")
    oldest, *_, latest = sorted(Path(".git/reftable").glob("*.ref"))
    latest.rename("aside")
    assert branch_of(folder) == ""
    Path("aside").rename(latest)
    whole, found = oldest.read_bytes(), set()
    for length in range(len(whole)):
        oldest.write_bytes(whole[:length])
        found.add(branch_of(folder))
    assert found == {"", "retry/limits"}


def test_a_turn_and_the_briefing_name_the_branch(cli):
    checkout("sha256")
    cli.turn("Limit the retries", "There are five now.")
    with Lorebook.open() as book:
        assert {message.branch for message in book.timeline()} == {"retry/limits"}
        assert "retry/limits" in book.brief().text
        assert ".invalid" not in book.brief().text
