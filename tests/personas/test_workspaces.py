"""`claw inject`, `extract` and `sync`."""

import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.base.errors import Refused
from lorebook.personas.merging import CONFLICT, merge, outline
from lorebook.personas.workspaces import syncing

from support.environment import SAMPLES


@pytest.fixture
def wren(cli, home):
    cli("persona", "create", "wren")
    (folder := home / "personas/wren").joinpath("SOUL.md").write_text("Be brief.\n")
    return folder


@pytest.fixture
def workspace(home):
    (folder := home.parent / ".openclaw/workspace-wren").joinpath("memory").mkdir(parents=True)
    return folder


def write(folder, **texts):
    for name, text in texts.items():
        (folder / (f"{name}.md" if name.isupper() else f"memory/{name}.md")).write_text(text)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_text() for file in sorted(folder.rglob("*.md"))}


def sync(**options):
    (pair,) = Lorebook.open().sync_workspaces(**options)
    return pair


def test_inject_needs_a_workspace(cli, wren, tmp_path):
    assert "openclaw agents add wren" in cli("claw", "inject", "-e", "wren", status=1).stderr
    (tmp_path / "elsewhere/workspace-wren").mkdir(parents=True)
    cli("claw", "push", "-e", "wren", "--dir", tmp_path / "elsewhere")
    cli("config", "claw-path", tmp_path / "elsewhere")
    assert "have the same files" in cli("claw", "inject", "-e", "wren").stdout


def test_inject_asks_before_it_replaces_and_leaves_other_files_alone(cli, wren, workspace, home):
    write(workspace, SOUL="Be chatty.\n", AGENTS="Theirs.\n", HEARTBEAT="Theirs.\n", BOOTSTRAP="Who am I?\n")
    write(wren, AGENTS="Ours.\n", USER="Likes tea.\n")
    before = contents(workspace)
    assert "add --yes" in cli("claw", "inject", "-e", "wren", status=1).stderr
    assert "would write" in cli("claw", "inject", "-e", "wren", "--dry-run").stdout
    assert contents(workspace) == before
    cli("claw", "inject", "-e", "wren", "--yes", "--no-sync")
    theirs = {"AGENTS.md": "Theirs.\n", "HEARTBEAT.md": "Theirs.\n"}
    assert contents(workspace) == theirs | {name: (wren / name).read_text() for name in ("SOUL.md", "IDENTITY.md")}
    assert sorted(contents(home / "trash").values()) == ["Be chatty.\n", "Who am I?\n"]
    assert cli.json("claw", "inject", "-e", "wren")["pairs"][0]["changed"] == [str(workspace / "USER.md")]


def test_identity_can_be_folded_into_the_soul_for_nanobot(cli, wren, workspace):
    (workspace / "memory/MEMORY.md").write_text("Theirs.\n")
    write(wren, MEMORY="Ours.\n")
    cli("claw", "inject", "-e", "wren", "--merge-identity")
    assert contents(workspace) == {
        "SOUL.md": "Be brief.\n\n# Identity\n\n- **Name:** Wren\n",
        "memory/MEMORY.md": "Ours.\nTheirs.\n",
    }


def test_extract_creates_a_persona_and_replaces_only_who_it_is(cli, home):
    (workspace := home.parent / ".openclaw/workspace").joinpath("memory").mkdir(parents=True)
    write(workspace, SOUL="Be kind.\n", IDENTITY="- **Name:** Juniper\n", MEMORY="Herons nest here.\n", day="Rain.\n")
    cli("claw", "extract", "--dry-run")
    assert not (home / "personas/main").exists()
    cli("claw", "extract", "--name", "Jun")
    assert (contents(home / "personas/main"), cli.json("persona", "show", "main")["name"]) == (
        contents(workspace),
        "Jun",
    )
    assert cli.json("search", "herons", "--persona", "main")["hits"]

    write(workspace, SOUL="Be bold.\n", MEMORY="Replaced.\n")
    assert "--force" in cli("claw", "pull", "-a", "main", "--yes", status=1).stderr
    assert "add --yes" in cli("claw", "pull", "--force", status=1).stderr
    cli("claw", "pull", "--force", "--yes", "--no-sync", "--name", "Juno")
    assert cli.json("persona", "show", "main")["name"] == "Juno"
    assert [(home / "personas/main" / name).read_text() for name in ("SOUL.md", "MEMORY.md")] == [
        "Be bold.\n",
        "Herons nest here.\n",
    ]
    assert "no workspace" in cli("claw", "extract", "-a", "nobody", status=1).stderr


def test_deletions_and_corrections_stay_and_repeated_lines_and_fences_survive(wren, workspace):
    code = "```sh\nmake\n\nmake\n```\n"
    write(wren, MEMORY=f"- tea\n- Oslo\n- cats\n- cats\n\n{code}", gone="Soon gone.\n")
    sync()
    write(wren, MEMORY=f"- tea\n- Bergen\n- cats\n- cats\n\n{code}\n```sh\nours\n```\n")
    write(workspace, MEMORY=f"- Oslo\n- cats\n- cats\n- dogs\n\n{code}\n```sh\ntheirs\n```\n")
    (workspace / "memory/gone.md").unlink()
    assert sync().conflicts == []
    merged = f"- Bergen\n- cats\n- cats\n\n- dogs\n\n{code}\n```sh\nours\n```\n```sh\ntheirs\n```\n"
    assert [(folder / "MEMORY.md").read_text() for folder in (wren, workspace)] == [merged] * 2
    assert (list((wren / "memory").iterdir()), sync().changed) == ([], [])


def test_a_true_conflict_keeps_both_texts_and_says_so(cli, wren, workspace):
    write(wren, USER="Name: Sam\nLives in Oslo\n")
    sync()
    write(wren, USER="Name: Sam\nLives in Bergen\n")
    (workspace / "USER.md").write_bytes(b"Name: Sam\r\nLives in Lisbon\r\n")
    assert "Conflict in USER.md" in cli("claw", "sync", "--target", "wren").stdout
    assert (wren / "USER.md").read_text() == f"Name: Sam\n{CONFLICT}Lives in Bergen\nLives in Lisbon\n"
    assert (workspace / "USER.md").read_bytes().count(b"\r\n") == 4
    assert "no persona 'nobody'" in cli("claw", "sync", "-t", "nobody", status=1).stderr


def test_a_write_by_openclaw_in_the_middle_of_a_sync_is_kept(wren, workspace, monkeypatch):
    write(wren, MEMORY="Ours.\n")
    interruptions = ["Dreamt.\n"]

    def interrupted(ancestor, ours, theirs):
        if ours and interruptions:
            write(workspace, MEMORY=interruptions.pop())
        return merge(ancestor, ours, theirs)

    monkeypatch.setattr(syncing, "merge", interrupted)
    sync()
    assert (workspace / "MEMORY.md").read_text() == "Ours.\nDreamt.\n"


def test_a_workspace_that_was_emptied_deletes_nothing(wren, workspace):
    write(wren, USER="Tea.\n", MEMORY="Oslo.\n", one="Rain.\n")
    sync()
    for file in workspace.rglob("*.md"):
        file.unlink()
    with pytest.raises(Refused, match="Nearly every file is gone"):
        sync()
    assert (sync(afresh=True).deleted, len(contents(workspace))) == ([], 3)
    for name in ("MEMORY.md", "memory/one.md"):
        (workspace / name).unlink()
    assert len(sync(may_delete=True).deleted) == 2


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("A open B done", "A blocked B done", "A open B done C open", "A blocked B done C open"),
        ("a b c", "a B c", "A B c", "A B c"),
        ("a", "a same x", "a same y", "a same x y"),
        ("a", "a Ann tea", "a Bob tea", "a Ann tea Bob tea"),
        ("a b c d", "b c d a", "b c a d", "b c d a"),
        ("A a1 B b1 b2", "B b1 b2 A a1", "A a1 a2 B b1 b2", "B b1 b2 A a1 a2"),
        ("A todo B todo k", "A B todo k", "B todo k A todo", "B todo k A"),
    ],
)
def test_common_lines_and_moved_ones_merge_as_a_reader_would_expect(base, ours, theirs, merged):
    base, ours, theirs = (text.replace(" ", "\n") for text in (base, ours, theirs))
    result = merge(outline(base), ours, theirs)
    assert (result.text.split(), result.conflicts) == (merged.split(), 0)


def test_generated_text_stays_on_its_own_side_unless_it_is_asked_for(wren, workspace):
    (workspace / "memory/dreaming").mkdir()
    for name in ("DREAMS.md", "memory/dreaming/rem.md", "memory/.hidden.md"):
        (workspace / name).write_text("Dreamt.\n")
    write(wren, MEMORY="Mine.\n")
    book = Lorebook.open(persona="wren", domain="personal")
    book.remember("Likes herons")
    book.refresh_projections(memory_blocks=True)
    write(workspace, MEMORY="Theirs.\n")
    sync()
    assert ((workspace / "MEMORY.md").read_text(), "Dreamt" in str(contents(wren))) == ("Mine.\nTheirs.\n", False)
    assert "herons" in (wren / "MEMORY.md").read_text()
    sync(generated=True)
    assert ("herons" in (workspace / "MEMORY.md").read_text(), sync().changed) == (True, [])


def test_the_first_sync_to_an_agent_with_groups_warns(cli, wren, workspace):
    shutil.copytree(SAMPLES / "openclaw/state-groups/agents/main", workspace.parent / "agents/wren")
    assert ["group chats" in cli("claw", "sync").stderr for _ in range(2)] == [True, False]


BLOCKS = st.lists(st.sampled_from(["- {}\n", "{}\n\n", "```\n{}\nend\n```\n", "- same\n", "\n"]), max_size=7)
EDITS = st.lists(st.tuples(st.sampled_from(["add", "delete", "change", "move"]), st.integers(0, 9), BLOCKS), max_size=4)


def edited(blocks, edits, side):
    blocks = list(blocks)
    for number, (kind, place, new) in enumerate(edits):
        place %= len(blocks) + 1
        taken = blocks[place : place + (kind != "add")]
        blocks[place : place + len(taken)] = [one.format(f"<{side}{number}.{at}>") for at, one in enumerate(new)] * (
            kind in ("add", "change")
        )
        blocks += taken * (kind == "move")
    return "".join(blocks)


@settings(max_examples=400)
@given(BLOCKS, EDITS, EDITS)
def test_no_line_is_lost_no_deletion_is_revived_and_a_second_merge_changes_nothing(blocks, left, right):
    blocks = [one.format(f"<base{at}>") for at, one in enumerate(blocks)]
    base, ours, theirs = "".join(blocks), edited(blocks, left, "ours"), edited(blocks, right, "theirs")
    merged = merge(outline(base), ours, theirs).text
    old, one, other, result = (set(re.findall(r"<[\w.]+>", text)) for text in (base, ours, theirs, merged))
    assert result == (old & one & other) | ((one | other) - old)
    assert all(merged.count(line) == 1 for line in result - old)
    assert merged.count("```") == 2 * merged.count("\nend\n")
    assert merge(outline(merged), merged, merged).text == merged
    # A crash may come between writing one side and the other.
    assert set(re.findall(r"<[\w.]+>", merge(outline(base), merged, theirs).text)) == result


def private(*lines):
    return "".join(f"{line}\n" for line in ("<private>", *lines, "</private>"))


def key(body):
    return "-----BEGIN RSA " + f"PRIVATE KEY-----\n{body * 12}\n-----END RSA PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("start", "ours", "theirs", "is_merged"),
    [
        ("", private("flu"), private("lupus"), True),
        (private("flu"), "", private("flu", "lupus"), True),
        ("", key("flu"), key("lupus"), False),
    ],
)
def test_a_merge_bares_no_secret(wren, workspace, home, start, ours, theirs, is_merged):
    write(wren, MEMORY=f"- Tea\n{start}")
    sync()
    write(wren, MEMORY=f"- Tea\n{ours}")
    write(workspace, MEMORY=f"- Tea\n{theirs}")
    assert bool(sync().warnings) != is_merged
    assert ("lupus" in (wren / "MEMORY.md").read_text()) == is_merged
    assert "lupus" in (workspace / "MEMORY.md").read_text()
    assert "lupus" not in Lorebook.open(persona="wren").persona_files()["MEMORY.md"]


def test_a_last_line_without_its_end_is_kept_apart_from_the_blocks(cli, wren, workspace):
    write(wren, MEMORY="- Tea\n")
    cli("projection", "refresh", "--memory-blocks", "--persona", "wren")
    sync()
    write(workspace, MEMORY="- Tea\n- Jazz")
    sync()
    assert "- Jazz\n<!--" in (wren / "MEMORY.md").read_text()


def test_an_erasure_of_a_note_names_the_workspace(wren, workspace):
    write(wren, day="Herons nest here.\n")
    sync()
    erasure = Lorebook.open(persona="wren").erase("memory/day.md", dry_run=True)
    assert any("claw sync" in copy for copy in erasure.copies)
