from pathlib import Path

import pytest

from lorebook import InvalidInput, Lorebook

from support.helpers import eventually, load, pages, said


@pytest.fixture
def memory_file(book, home):
    book.brief()
    return home / "personas" / "default" / "MEMORY.md"


def test_each_domain_has_its_pages_and_only_what_changed_is_written(cli, home):
    book = Lorebook.open(domain="project:atlas")
    load(book, said("Hello ``` there", "# Hi"))
    nats = book.remember("We use NATS", type="decision", subject="queue")
    task = book.remember("Add the relay", type="task", subject="relay")
    Lorebook.open(domain="group:chat:../1").remember("Elsewhere")
    day = f"{nats.time:%F}"
    listed = cli.json("projection", "list", "--domain", "project:atlas")["pages"]
    assert [Path(path).as_posix().partition("/projections/default/project_atlas/")[2] for path in listed] == [
        *(
            "archive/2026-03-01.md",
            f"daily/{day}.md",
            "decisions.md",
            "status.md",
            "subjects/queue.md",
            "subjects/relay.md",
        )
    ]
    assert cli.json("projection", "refresh") == {"written": 0, "removed": 0}

    untouched = home / "projections/default/project_atlas/decisions.md"
    inode = untouched.stat().st_ino
    book.done(task.id)
    now = {name.removeprefix("default/project_atlas/"): text for name, text in pages(home).items()}
    assert ("status.md" in now, untouched.stat().st_ino) == (False, inode)
    assert "Done: Add the relay" in now["changelog.md"]
    assert f'<a id="{nats.id}"></a>' in now[f"daily/{day}.md"]
    assert f"(../daily/{day}.md#{nats.id})" in now["subjects/queue.md"]
    assert "````text\nHello ``` there\n````" in now["archive/2026-03-01.md"]
    assert f"default/group_chat_..%2F1/daily/{day}.md" in now

    book.forget(nats.id)
    assert "NATS" not in str(pages(home))
    (home / "projections/default/project_atlas/changelog.md").unlink()
    assert cli.json("projection", "refresh") == {"written": 1, "removed": 0}


def test_an_entrys_text_stays_text(book, home):
    book.remember("<script>x</script>\n# Heading ![a](http://example.com/a.png)", type="decision")
    book.refresh_projections()
    (page,) = (text for name, text in pages(home).items() if name.endswith("decisions.md"))
    assert r"\<script\>x\</script\> \# Heading !\[a\](http" in page


def test_the_worker_refreshes_them_by_itself(cli, worker, home):
    cli("remember", "We use NATS", "--type", "decision")
    eventually(lambda: list(home.glob("projections/*/*/decisions.md")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_blocks_in_the_memory_file_come_on_request_from_personal_alone_and_touch_nothing_else(
    book, memory_file, encoding
):
    mine = "# Café\r\n\r\n\r\nMine.  \r\n"
    memory_file.write_bytes(mine.encode(encoding))
    book.remember("I like herons <!-- END LOREBOOK SNAPSHOT -->", type="preference")
    book.remember("The project's secret")
    book.refresh_projections()
    assert memory_file.read_bytes() == mine.encode(encoding)

    book.refresh_projections(memory_blocks=True)
    memory_file.write_bytes((memory_file.read_bytes().decode(encoding) + "After.").encode(encoding))
    book.remember("I like egrets", type="preference")
    text = memory_file.read_bytes().decode(encoding)
    assert [word in text for word in ("herons", "egrets", "secret")] == [True, True, False]
    assert book.brief().text.count("egrets") == 1
    book.refresh_projections(memory_blocks=False)
    assert memory_file.read_bytes() == f"{mine}After.".encode(encoding)


@pytest.mark.parametrize(
    "markers",
    [
        ["BEGIN SNAPSHOT"],
        ["END SNAPSHOT", "BEGIN SNAPSHOT"],
        ["BEGIN SNAPSHOT", "END LAST SESSION"],
        ["BEGIN SNAPSHOT", "END SNAPSHOT"] * 2,
    ],
)
def test_damaged_markers_stop_the_write_and_nothing_else(book, memory_file, markers):
    text = "".join(f"<!-- {marker.replace(' ', ' LOREBOOK ', 1)} -->\nMine\n" for marker in markers)
    memory_file.write_text(text)
    book.remember("I like herons", type="preference")
    with pytest.raises(InvalidInput, match=r"line \d of MEMORY.md"):
        book.refresh_projections(memory_blocks=True)
    report = book.maintain()
    assert (report.ok, len(report.failures), bool(report.backup), report.projections) == (False, 1, True, 1)
    assert memory_file.read_text() == text
