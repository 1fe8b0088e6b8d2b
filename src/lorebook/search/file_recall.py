"""Recall after a file is read: the decisions and warnings about it. It uses neither numpy nor a model.

Agents read many files and name many more, mostly to say what they changed. So this is silent unless it is sure both
that a text is about this very file, and that it says something which will still matter.
"""

import re
import string
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

from lorebook.base import paths
from lorebook.base.values.items import Item
from lorebook.base.values.search import Filters
from lorebook.base.values.views import View
from lorebook.search import lasting_statements
from lorebook.search.analysis import analyse
from lorebook.search.corpus import Passage
from lorebook.search.fields import Field
from lorebook.search.index import Index
from lorebook.search.query import Scope
from lorebook.store import anchor_cache
from lorebook.store.reader import Reader

LONGEST = 400
"""Characters of one remark."""

_MOST_ENTRIES = 3
_MOST_SENTENCES = 2
_CANDIDATES = 30
_OUTDATING_EDITS = 5
"""Turns. After so many have changed a file, it is no longer the file that was talked about."""
_ENTRY_TYPES = ("rule", "failure", "decision", "solution", "discovery", "preference", "fact")
"""The most pressing come first. The other types tell of work that was done or is to be done."""
_COMMON_STEMS = frozenset(
    "__init__ __main__ agents app base cargo changelog claude client common config conftest constants dockerfile "
    "errors handler helpers index layout lib main makefile mod models package page readme route routes schema server "
    "settings setup skill styles test tests tsconfig types urls util utils views".split()
)
"""Names that many folders use."""
_PATH_CHARACTERS = f"{string.ascii_letters}{string.digits}_./\\~-"
_NAME_GOES_ON = re.compile(r"[\w/\\-]|\.\w")


class Remark(NamedTuple):
    """An entry, or a message with one sentence as its text. `key` is what to record once it has been shown."""

    item: Item
    key: str


def recall(index: Index, view: View, path: str, session: str, shown: Container[str] = ()) -> list[Remark]:
    """`path` is from the project's top, or absolute if it lies outside. Sentences stand in if there is no entry."""
    reader, file = Reader(index.passages.database, view), _File(path, view.checkout)
    if not file.terms:
        return []
    scope = index.recall_scope(view, session)
    entries = _passages(index, file, replace(scope, filters=Filters(type="entry")), file.terms)
    talk = replace(scope, filters=Filters(type="message"), fields=(Field.TEXT, Field.PROMPT, Field.CONCLUSION))
    messages = _passages(index, file, talk, lasting_statements.TERMS)
    anchored = anchor_cache.entries_at(index.passages.database, view, path)
    items = reader.by_id([*anchored, *(passage.item for passage in entries + messages)])
    file.note_namesakes(items.values())

    naming = (items[passage.item] for passage in entries if passage.item in items)
    about = {*(items[id] for id in anchored if id in items), *(it for it in naming if file.is_named(it.text, it))}
    if urgent := _by_urgency(about, session):
        return [Remark(entry, entry.id) for entry in urgent if entry.id not in shown][:_MOST_ENTRIES]
    said = {items[passage.item] for passage in messages if passage.item in items}
    sentences = (remark for remark in _sentences(file, said, reader) if remark.key not in shown)
    return list(islice(sentences, _MOST_SENTENCES))


class _File:
    """Tells the names of one file from those of its namesakes in other folders."""

    def __init__(self, path: str, top: str) -> None:
        self.path = path
        self._absolute = paths.with_slashes(paths.join(top, path))
        self.name = paths.name(path)
        self.terms = analyse(self.name)[-1:]
        self._is_common = self.name.lower().partition(".")[0] in _COMMON_STEMS
        self._has_namesakes = False

    def note_namesakes(self, items: Iterable[Item]) -> None:
        self._has_namesakes = not all(self._fits(path) for item in items for path in self._paths_in(item))

    def is_named(self, text: str, item: Item) -> bool:
        """`text` is a part of `item`, whose other words and edits may say which file a bare name means."""
        mentions = self._mentions(text)
        if written := [mention for mention in mentions if "/" in mention]:
            return any(map(self._fits, written))
        if mentions and (known := self._paths_in(item)):
            return all(map(self._fits, known))
        if not mentions or self._has_namesakes:
            return False
        if "." not in self.name and self.name.islower():
            return False  # Such as `build`, which is an ordinary word too.
        # A file at the top has no longer name. An agent, though, shortens any file's to this.
        return not self._is_common or (self.path == self.name and (item.kind, item.role) != ("message", "assistant"))

    def was_edited_by(self, message: Item) -> bool:
        return any(map(self._fits, message.files))

    def _mentions(self, text: str) -> list[str]:
        """Each use of the name, with the folders before it. A pattern for all of that would try every word."""
        found = []
        for before, after in pairwise(text.split(self.name)):
            start = len(before.rstrip(_PATH_CHARACTERS))
            if paths.is_windows(before[start - 2 :]):
                start -= 2
            folders = before[start:].replace("\\", "/")
            if folders[-1:] in ("", "/") and not _NAME_GOES_ON.match(after):
                found.append(folders + self.name)
        return found

    def _paths_in(self, item: Item) -> list[str]:
        written = [mention for mention in self._mentions(item.text) if "/" in mention]
        return written + [file for file in item.files if paths.name(file) == self.name]

    def _fits(self, mention: str) -> bool:
        mention = mention.removeprefix("./")
        if paths.is_absolute(mention):
            # It may have been said in another clone.
            return paths.is_same(mention, self._absolute) or ("/" in self.path and mention.endswith(f"/{self.path}"))
        return mention == self.path or ("/" in mention and self.path.endswith(f"/{mention.removeprefix('~/')}"))


def _passages(index: Index, file: _File, scope: Scope, terms: list[str]) -> list[Passage]:
    """The passages that have the file's name and any of some terms."""
    ids = [*index.keywords.search(terms, scope, _CANDIDATES, [file.terms])]
    ids += index.keywords.search_tail(file.terms, scope, _CANDIDATES)
    return [passage for passage in index.passages.read(ids).values() if file.name in passage.text]


def _by_urgency(entries: Iterable[Item], session: str) -> list[Item]:
    kept = (it for it in entries if it.state == "active" and it.type in _ENTRY_TYPES and it.session != session)
    return sorted(kept, key=lambda entry: (_ENTRY_TYPES.index(str(entry.type)), -entry.time.timestamp(), entry.id))


def _sentences(file: _File, messages: Iterable[Item], reader: Reader) -> Iterator[Remark]:
    """Each session's last word on the file, since that may overturn what came before. The latest come first."""
    sessions, texts = set[str | None](), set[str]()
    for message in sorted(messages, key=lambda message: (message.time, message.id), reverse=True):
        if message.session in sessions:
            continue
        found = lasting_statements.naming(file.name, message, was_edited=file.was_edited_by(message))
        fitting = [(line, text) for line, text in found if len(text) <= LONGEST and file.is_named(text, message)]
        if not fitting:
            continue
        sessions.add(message.session)
        line, text = fitting[-1]
        # What the user demands of a file outlasts its edits. What an agent said of its code does not.
        holds = message.role == "user" or reader.edits_after(message, file.path, _OUTDATING_EDITS) < _OUTDATING_EDITS
        if holds and text not in texts:
            texts.add(text)
            yield Remark(replace(message, text=text), f"{message.id}:{line}")
