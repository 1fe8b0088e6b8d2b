import os
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.base.progress import silent
from lorebook.capture.importers.job import Job, Request
from lorebook.capture.importers.run import run
from lorebook.search.passage_splitting import LENGTH, cut
from lorebook.store.store import Store

from support.helpers import found, load, said, write_lines

FILLER = [f"Some unrelated remark number {number} about user accounts and releases." for number in range(30)]


@pytest.fixture(params=["indexed", "in the tail"])
def fill(request, book, home):
    """Messages are found whether or not the keyword index has reached them."""

    def fill(*rows):
        if request.param == "indexed":
            load(book, *rows)
        else:
            path = write_lines(home.parent / "tail.jsonl", [row for part in rows for row in part])
            run(Job(Store(Home(home)), "job", Request([str(path)]), after_batch=list, dry_run=False), silent)

    return fill


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We were deploying it", "deployed"),
        ("Meet at the Café", "CAFE"),
        ("call load_user_id first", "load_user_id"),
        ("call load_user_id first", "load id"),
        ("mount an HTTPAdapter", "adapter"),
        ("mount an HTTPAdapter", "httpadapter"),
        ("see DEC-0054 for why", "dec-0054"),
        ("shipped in 2026.4.10.", "2026.4.10"),
        ("edit src/auth/token_store.py", "token_store.py"),
        ("明天部署新版本", "部署"),
        ("用Kubernetes部署", "kubernetes"),
        ("東京で会議があります", "会議"),
        ("내일 배포를 합니다", "배포"),
        ("猫が好き", "猫"),
        ("मुझे किताब चाहिए", "किताब"),
    ],
)
def test_text_is_found_as_people_look_for_it(book, fill, text, query):
    fill(said(*FILLER, session="filler"), said("DEC-0055 in 2026.10.4 by load_user_name", session="near"), said(text))
    assert found(book, query)[0] == text


def test_a_quoted_phrase_must_be_there_in_order(book, fill):
    fill(said("The green lorry is red", "A red lorry is green", "To be or not to be"))
    assert found(book, '"red lorry"') == ["A red lorry is green"]
    fill(said("A runner on GitHub Actions", session="case"))
    assert found(book, '"runner on github actions"') == found(book, '"on GitHub"') == ["A runner on GitHub Actions"]
    assert found(book, "“not to be”") == ["To be or not to be"]


@given(st.text(st.characters() | st.sampled_from('"():*^~-+[]\\\0\ud800'), max_size=30))
@example("")
@example('AND OR NOT ( "')
@example("terms:x* " * 5000)
def test_no_query_is_a_syntax_error(book, query):
    load(book, said("hello"))
    assert "hello" in found(book, f"hello {query}".replace('"', "").replace("“", ""))
    assert len(found(book, query)) <= 1


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_filters(request, cli, book, fill, mode):
    if mode == "hybrid":
        request.getfixturevalue("semantic")
    fill(said("heron asked", "heron answered"), said("heron later", session="later", day="2026-03-05"))
    cli.turn("heron in claude", "unrelated", session="live")
    book.remember("heron decided", type="decision")

    def herons(**filters):
        result = book.search("heron", **filters)
        assert result.mode == mode
        return {hit.text.removeprefix("heron ") for hit in result.hits if "heron" in hit.text}

    assert herons(until="2026-03-01") == {"asked", "answered"}
    assert herons(since="2026-03-02", until="2026-03-05T09:01") == {"later"}
    assert herons(since="1h") == {"in claude", "decided"}
    assert herons(session="later") == {"later"}
    assert herons(host="claude") == {"in claude"}
    assert herons(role="assistant") == {"answered"}
    assert herons(type="decision") == herons(type="entry") == {"decided"}
    assert herons(type="note") == set()


def test_a_long_message_appears_once_as_its_best_passage(book, fill):
    fill(said("\n\n".join([*FILLER, "The heron stands still.", *FILLER, "A heron flies."])))
    (hit,) = book.search("heron stands").hits
    assert "The heron stands still." in hit.text
    assert len(hit.text) <= LENGTH < len(book.get(hit.id).text)


@given(st.lists(st.sampled_from(["word ", "x" * 900, "\n", "\n\n", "```\n", "End. ", "語" * 300]), max_size=40))
def test_passages_cover_a_text_and_fit(parts):
    text = "".join(parts)
    spans = cut(text)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(one[1] == other[0] for one, other in pairwise(spans))
    assert all(end - start <= LENGTH for start, end in spans)


def test_a_code_block_that_fits_is_not_split():
    code = "```python\n" + "x = 1\n\n" * 60 + "```\n"
    text = f"{'Prose. ' * 80}\n{code}{'More. ' * 80}"
    assert any(code in text[start:end] for start, end in cut(text))


def test_a_search_sees_every_write_while_another_process_is_indexing(book, home):
    load(book, said("the heron stands still", session="first"))
    with Lock(Home(home), "keywords"):
        for number in range(3):
            book.remember(f"heron {number}")
        assert len(found(book, "heron")) == 4


def test_meaning_finds_what_shares_no_word(book, semantic):
    load(book, said(*FILLER, session="filler"), said("My dog is at the vet with a broken leg"))
    assert book.index().embedded == 31
    result = book.search("injured pet")
    assert (result.mode, result.hits[0].text) == ("hybrid", "My dog is at the vet with a broken leg")
    book.remember("The bakery closes at noon")
    assert found(book, "when does the bread shop shut?")[0] == "The bakery closes at noon"


def test_vectors_respect_domains_and_forgetting(semantic):
    atlas, birch = Lorebook.open(domain="project:atlas"), Lorebook.open(domain="project:birch")
    entry = atlas.remember("My dog has a broken leg")
    assert found(atlas, "injured pet")
    assert not found(birch, "injured pet")
    atlas.forget(entry.id)
    assert not found(atlas, "injured pet")


def test_half_a_vector_left_by_a_crash_is_overwritten(book, semantic, home):
    book.remember("The bakery closes at noon")
    book.index()
    with next(home.rglob("*.vectors")).open("ab") as file:
        file.write(b"torn")
    book.remember("My dog has a broken leg")
    assert found(book, "injured pet")[0] == "My dog has a broken leg"


def test_without_the_model_search_uses_keywords_and_says_so(cli, home):
    (home / "config.toml").unlink()
    offline = {"HF_HUB_CACHE": os.devnull}
    cli("remember", "the heron stands still")
    assert "keywords only" in cli("index", **offline).stderr
    done = cli("search", "heron", **offline)
    assert "heron" in done.stdout
    assert "keyword only" in done.stderr
