"""Tools that answer as Relic's and Reclaw's do."""

import re
from datetime import UTC, datetime

import pytest

from lorebook import Lorebook
from lorebook.base.errors import NotFound

from support.helpers import commit, converse
from support.mcp_client import Failed, Mcp


def test_relics_search_pending_and_create(request, book, home):
    prompts = ["ÉCLAIRS, éclairs and more éclairs", "Pastry", "Bake " + "very " * 5000 + "mini-éclairs" + " now" * 5000]
    converse(book, *prompts, at=datetime(2026, 3, 1, tzinfo=UTC))
    server = Mcp(request, book.view.domain, "--compat", "relic")
    found = server.call("relic_archive_search", id="default", query="Éclair")
    assert (re.findall("mini-éclairs|ÉCLAIRS|Pastry", found), found.count("Fine.")) == (["mini-éclairs", "ÉCLAIRS"], 2)
    assert "ÉCLAIRS" not in server.call("relic_archive_search", id="default", query="éclair", limit=1)
    assert "No turn" in server.call("relic_archive_search", id="default", query="pastries")

    assert "total: 3 | returned: 1 | remaining: 2" in server.call("relic_archive_pending", id="default", limit=1)
    server.call("relic_memory_write", id="default", count=1, content="Baked.")
    rest = server.call("relic_archive_pending", id="default", limit=5)
    assert ("total: 2 | returned: 2" in rest, "ÉCLAIRS" in rest) == (True, False)

    server.call("relic_engram_create", id="owl", name="Night Owl", tags=["late"], soul="Be quiet.")
    made = book.personas.describe("owl")
    assert (made.name, made.tags, (made.path / "SOUL.md").read_text()) == ("Night Owl", ("late",), "Be quiet.")
    for id, cause in (("owl", "exists already"), ("Bad Id", "cannot be an id")):
        with pytest.raises(Failed, match=cause):
            server.call("relic_engram_create", id=id, name="Other")


def test_memory_md_comes_with_its_generated_blocks(request, book, cli, repo):
    cli("source", "add", ".")
    entry = book.remember("Likes rye bread", type="preference")
    server = Mcp(request, book.view.domain)
    assert "Likes rye bread" in server("get", path="MEMORY.md")
    cli("snapshot", "refresh")
    assert "BEGIN LOREBOOK SNAPSHOT" in server("get", path="MEMORY.md")
    file = book.personas.path("default") / "MEMORY.md"
    file.write_text(f"Lives in Oslo.\n{file.read_text(encoding='utf-8')}", encoding="utf-8")
    assert re.search("(?s)Lives in Oslo.*Likes rye bread", server("get", path="MEMORY.md"))
    book.forget(entry.id)
    assert "rye" not in server("get", path="MEMORY.md")
    with Lorebook.open(domain="group:telegram:1") as group, pytest.raises(NotFound, match=r"MEMORY\.md"):
        group.get("MEMORY.md")


def test_memory_get_reads_a_path_at_its_commit(request, book, cli, repo):
    old = commit(repo, {"@kiln/notes.md": "Bisque\nCone six\nCool\n"})
    commit(repo, {"@kiln/notes.md": "Bisque\nCone ten\nCool\n"})
    cli("source", "add", ".")
    server = Mcp(request, book.view.domain)
    for path in ("@kiln/notes.md", f"{book.sources()[0].name}:@kiln/notes.md"):
        assert "| Bisque\n| Cone six\n" in server("get", path=path, commit=old)
        assert re.findall(r"\| (.*)", server("get", path=path, commit=old, line_start=2, line_end=2)) == ["Cone six"]
        assert re.findall(r"\| (.*)", server("get", path=path, commit="HEAD", line_start=2)) == ["Cone ten"]
