"""An event kind is declared once, and everything else follows from that declaration."""

import json
import re
from typing import NotRequired, TypedDict

import pytest

from lorebook import InvalidInput
from lorebook.replication.sync.scope import Scope, outgoing
from lorebook.store.kinds.kind import KINDS, EventKind, Label, Text
from lorebook.store.log.validation import events_of
from lorebook.store.state.rows import Link

from support.environment import ROOT
from support.helpers import files_holding, load, said

TARGET = "0123456789ab"
SECRET = "ghp_" + "a1B2" * 9


class Remark(TypedDict):
    words: Text


class Bookmark(TypedDict):
    about: str
    is_private: bool
    folder: NotRequired[Label]
    remarks: NotRequired[list[Remark]]


@pytest.fixture
def bookmarked():
    def fold(target, history):
        return [Link(target, "bookmarks", body["about"]) for body in kind.bodies(history)]

    yield (kind := EventKind("made.up", Bookmark, fold=fold, syncs=lambda body: not body["is_private"]))
    del KINDS[kind]


def write(book, kind, **body):
    with (store := book._core().store).write() as drafts:
        drafts.append(kind.draft([TARGET], {"about": "tea", "is_private": False} | body))
    return store.log.between(store.log.head() - 1, store.log.head())[0]


def sent(*events):
    return events_of(json.loads(json.dumps(events)))


def test_a_new_kind_is_folded(book, bookmarked):
    write(book, bookmarked)
    assert book._core().store.table(Link).find(target=TARGET) == [Link(TARGET, "bookmarks", "tea")]


def test_a_new_kind_is_validated(book, bookmarked):
    event = write(book, bookmarked, remarks=[{"words": "Fine"}])
    assert sent(event) == [event]
    for change, fault in (({"is_private": "banana"}, "is_private"), ({"remarks": [{}]}, "remarks.0.words")):
        with pytest.raises(InvalidInput, match=fault):
            sent(event._replace(body=event.body | change))


def test_a_new_kind_is_redacted(book, home, bookmarked):
    event = write(book, bookmarked, folder=f"/srv/{SECRET}", remarks=[{"words": f"Use {SECRET}"}])
    assert (event.body["folder"], event.body["remarks"]) == (
        "/srv/[redacted token]",
        [{"words": "Use [redacted token]"}],
    )
    assert not files_holding(home, SECRET)


def test_a_new_kind_says_whether_it_syncs(book, bookmarked):
    public, private = write(book, bookmarked), write(book, bookmarked, is_private=True)
    assert outgoing(book._core().store, Scope(), [public, private], 0) == [public]


def test_an_erasure_finds_its_text_repeated_in_a_new_kind(book, home, bookmarked):
    entry = book.remember("The heron nests behind the boathouse")
    write(book, bookmarked, remarks=[{"words": "Fine"}, {"words": "They say the heron nests behind the boathouse."}])
    book.erase(entry.id)
    assert not files_holding(home, "boathouse")


@pytest.mark.parametrize("change", [{"live": "banana"}, {"role": "tool"}, {"files": [1]}, {"session": None}])
def test_a_message_from_elsewhere_is_held_to_its_type(book, change):
    load(book, said("Hello"))
    (event,) = (event for page in book._core().store.log.pages() for event in page if event.kind == "message.observed")
    assert sent(event) == [event]
    with pytest.raises(InvalidInput, match=f"malformed: {next(iter(change))}"):
        sent(event._replace(body=event.body | change))


def test_every_kind_is_documented():
    page = (ROOT / "docs/internals/formats.md").read_text()
    assert len(KINDS) > 30
    assert [kind for kind in KINDS if kind and f"`{kind}`" not in page] == []


def test_only_the_store_writes_sql_on_its_tables():
    source = ROOT / "src" / "lorebook"
    schemas = (source / "store/state/tables.py").read_text() + (source / "store/log/migrations.py").read_text()
    tables = re.findall(r"CREATE TABLE (\w+)", schemas)
    statement = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE) ({'|'.join(tables)})\b")
    writers = {file.relative_to(source) for file in source.rglob("*.py") if statement.search(file.read_text())}
    assert {"items", "events"} <= set(tables)
    assert [str(file) for file in writers if file.parts[0] != "store"] == []
