"""With a source, memory and code share a result, in every door."""

from dataclasses import replace

import pytest

from lorebook import Lorebook
from lorebook.app.agents import context, search_text

from support.helpers import commit
from support.mcp_client import Mcp
from support.viewers import Visitor

FILLER = "".join(f"    step_{number} = prepare({number})\n" for number in range(35))
WADERS = {f"src/wader{number}.py": f"def wade():\n{FILLER}    return 'heron estuary'\n" for number in range(6)}


@pytest.fixture
def book(repo):
    commit(repo, WADERS)
    with Lorebook.open() as book:
        book.add_source(".")
        yield book


@pytest.mark.parametrize("door", ["cli", "mcp", "viewer"])
def test_memory_comes_first_unless_only_the_code_answers(request, cli, gui, book, door):
    if door == "viewer":
        visit = Visitor(gui("--domain", book.view.domain))
        search, headings = lambda query: visit("/", q=query), ('id="memory"', 'id="repository"')
    elif door == "mcp":
        mcp = Mcp(request, book.view.domain)
        search, headings = lambda query: mcp("search", query), ("## Memory", "## Repository")
    else:
        search, headings = lambda query: cli("search", query).stdout, ("Memory", "Repository")
    book.remember("The heron estuary survey is in May")
    memory, code = map(search("heron estuary").index, headings)
    assert memory < code
    memory, code = map(search("backoff delay").index, headings)
    assert code < memory


def test_weak_hits_come_after_the_code_and_alone_make_no_context(book):
    book.remember("The heron estuary survey is in May")
    result = book.search("heron estuary")
    weak = [replace(hit, weak=True) for hit in result.hits]
    assert search_text.render(replace(result, hits=weak)).startswith("## Repository")
    assert context.pack(result.repository, weak, [], 7_000, ()).text.startswith("## Repository")
    assert context.pack(None, weak, weak, 7_000, ()).text == "Nothing found."


def test_beside_memory_an_excerpt_is_short_and_keeps_the_lines_that_match(book):
    book.remember("The heron estuary survey is in May")
    alone, beside = (
        book.search("heron estuary", scope=scope, limit=8).repository.answerable[0] for scope in ("repository", "all")
    )
    assert len(beside.excerpt) <= 450 < len(alone.excerpt)
    assert "heron estuary" in beside.excerpt
    assert book.get(beside.id).text == beside.excerpt


def test_a_model_gets_mostly_memory_and_still_some_code(book):
    for number in range(20):
        book.remember(f"Heron estuary count {number}: " + f"flock {number} was seen feeding at low tide. " * 14)
    text = search_text.render(book.search("heron estuary", limit=50))
    assert text.index("## Repository") > 5_000
    assert "return 'heron estuary'" in text
    assert len(text.encode()) <= search_text.RESULT_LIMIT
