"""The keyword index, in Tantivy. One process writes at a time; its bookmark is a document in the same commit."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import tantivy
from tantivy import Occur, Query

from lorebook.base import removal, system
from lorebook.base.errors import Unavailable
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.search.analysis import code
from lorebook.search.corpus import Corpus, Passage
from lorebook.search.query import Scope
from lorebook.search.segment_checksums import Segments

_LABELS = ("shelf", "kind", "session", "host", "role", "type", "subject", "status", "field")
_BOOKMARK = "bookmark"
_PAGE = 5_000
_IN_USE = re.compile(r"(os error |code: )(5|32)\b")
"""What Windows answers if a reader has the list of segments open at the moment when a commit replaces it."""


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("id", indexed=True, fast=True)
    builder.add_integer_field("time", fast=True)
    builder.add_text_field("terms", tokenizer_name="whitespace")
    builder.add_text_field("labels", tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field("marks", stored=True)
    return builder.build()


_SCHEMA = _schema()


class KeywordIndex:
    """`through` is the last indexed passage, as of the latest `refresh`. Later passages are called the tail."""

    def __init__(self, home: Home, folder: str, passages: Corpus) -> None:
        self._home, self._folder = home, folder
        self._passages = passages
        self._segments = Segments(folder)
        self._lock = Lock(home, f"{passages.name}-keywords")
        self._version: tuple[int, int] | None = None
        self._searcher: tantivy.Searcher | None = None
        self._shelf_sizes: dict[str, int] | None = None
        self.through = self._dropped = 0

    def refresh(self) -> None:
        """Open the latest commit. A missing or damaged index counts as empty, and the next writer replaces it."""
        try:
            status = os.stat(os.path.join(self._folder, "meta.json"))
            if (status.st_ino, status.st_mtime_ns) == self._version:
                return
            if not self._segments.are_intact(thorough=False):
                self._discard()
                return
            with self._reading():
                index = tantivy.Index.open(self._folder)
                index.config_reader("manual")
                searcher = index.searcher()
                (_, bookmark), *_ = searcher.search(_label(_BOOKMARK), 1).hits
                self.through, self._dropped = searcher.doc(bookmark)["marks"]
            self._searcher, self._version, self._shelf_sizes = searcher, (status.st_ino, status.st_mtime_ns), None
        except (OSError, ValueError, Unavailable):
            self._discard()

    def catch_up(self, *, wait: bool, most: int | None = None, progress: Progress = silent) -> bool:
        """Index the tail, and say whether anything was done. Without `wait`, leave it to another writer."""
        if not self._is_behind(thorough=wait) or not self._take_lock(wait=wait):
            return False
        try:
            # A merge would give damaged data a good checksum.
            if self._is_behind(thorough=True):
                self._write(most, progress)
                self.refresh()
            return True
        finally:
            self._lock.release()

    def rebuild(self) -> None:
        """Rebuild from nothing, since Tantivy keeps a deleted document's terms until it merges their segment."""
        self._discard()
        with self._lock:
            self._write(None, silent)
        self.refresh()

    def search(
        self, terms: Sequence[str], scope: Scope, limit: int, phrases: Sequence[list[str]] = ()
    ) -> dict[int, float]:
        """The best passages that have any of the terms and all of the phrases, with their BM25 scores."""
        if self._searcher is None or not terms or not scope.shelves:
            return {}
        shelves, unwanted = self._shelf_labels(scope)
        limits = [_any(map(_label, shelves))] if shelves else []
        limits += map(_phrase, phrases)
        limits += [_label(f"{column}:{value}") for column, value in scope.filters.labels().items()]
        limits += [_any(_label(f"field:{field}") for field in scope.fields)] if scope.fields else []
        if scope.filters.selects_turns:
            condition, values = scope.condition
            ids = self._passages.database.column(f"SELECT id FROM passages WHERE {condition}", *values)
            limits.append(Query.term_set_query(_SCHEMA, "id", ids))
        since, until = scope.filters.since, scope.filters.until
        if since is not None or until is not None:
            limits.append(Query.range_query(_SCHEMA, "time", tantivy.FieldType.Integer, since, until and until - 1))
        unwanted += [f"session:{scope.without_session}"] if scope.without_session else []
        clauses = [(Occur.Must, _any(map(_term, terms))), *((Occur.MustNot, _label(label)) for label in unwanted)]
        query = Query.boolean_query(clauses + [(Occur.Must, Query.const_score_query(limit, 0.0)) for limit in limits])
        with self._reading():
            hits = self._searcher.search(query, limit, count=False).hits
            ids = self._searcher.fast_field_values("id", [address for _, address in hits])
        return {int(passage or 0): score for passage, (score, _) in zip(ids, hits, strict=True)}

    def _shelf_labels(self, scope: Scope) -> tuple[list[str], list[str]]:
        """Either the labels of the shelves to search, or those of all others.

        Tantivy skips blocks that cannot score well only if nothing but the terms is required. So a scope that is most
        of the index is searched three times as fast by leaving out the rest.
        """
        if self._shelf_sizes is None:
            with self._reading():
                self._shelf_sizes = dict(self._searcher.terms_with_prefix("labels", "shelf:") if self._searcher else ())
        sizes, wanted = self._shelf_sizes, [f"shelf:{shelf}" for shelf in scope.shelves]
        if 2 * sum(sizes.get(label, 0) for label in wanted) > sum(sizes.values()):
            return [], sorted(sizes.keys() - wanted)
        return wanted, []

    def search_tail(self, terms: Sequence[str], scope: Scope, limit: int) -> list[int]:
        """Return the passages that are not indexed yet and have the most of the terms."""
        if not terms or self.through >= self._passages.last():
            return []
        condition, values = scope.condition
        matches = " + ".join(f"(instr(codes, x'{code(term).to_bytes(4, 'little').hex()}') > 0)" for term in terms)
        matching = f"SELECT id, {matches} AS n FROM passages WHERE id > ? AND {condition} AND n"
        sql = f"{matching} ORDER BY n DESC, id DESC LIMIT ?"
        return self._passages.database.column(sql, self.through, *values, limit)

    def frequency(self, term: str) -> int:
        with self._reading():
            return self._searcher.doc_freq("terms", term) if self._searcher else 0

    def has(self, term: str) -> bool:
        return bool(self._indexed_with(term) or self.count(term))

    def count(self, term: str) -> int:
        """How many passages have a term, with the first of those that are not indexed yet."""
        sql = "SELECT count(*) FROM (SELECT codes FROM passages WHERE id > ? LIMIT 2000) WHERE instr(codes, ?)"
        packed = code(term).to_bytes(4, "little")
        return self._indexed_with(term) + int(self._passages.database.value(sql, self.through, packed))

    def _indexed_with(self, term: str) -> int:
        with suppress(Unavailable):
            return self.frequency(term)
        return 0  # The index was found damaged, and now counts as empty.

    def beginning_with(self, start: str, limit: int) -> list[str]:
        """Return the indexed terms that have this prefix, the commonest first."""
        with self._reading():
            found = self._searcher.terms_with_prefix("terms", start, limit=limit) if self._searcher else []
        return [term for term, _ in found]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # A panic in Rust is no `Exception`, and its class cannot be imported.
            if isinstance(error, KeyboardInterrupt) or self._segments.are_intact(thorough=True):
                raise
            self._discard()
            raise Unavailable("The keyword index is damaged. Run `lorebook index`.") from error

    def _discard(self) -> None:
        self._searcher = self._version = None
        self.through = self._dropped = 0

    def _take_lock(self, *, wait: bool) -> bool:
        if (is_taken := self._lock.acquire(wait=False)) or not wait:
            return is_taken
        # The holder may be rebuilding, and on Windows would wait in turn for these files to be unmapped.
        self._discard()
        return self._lock.acquire()

    def _is_behind(self, *, thorough: bool) -> bool:
        self.refresh()
        if thorough and not self._segments.are_intact(thorough=True):
            self._discard()
        return self.through < self._passages.last() or bool(self._passages.dropped_after(self._dropped))

    def _write(self, most: int | None, progress: Progress) -> None:
        if self._searcher is None:
            removal.remove(self._home, os.path.join(self._folder, "meta.json"), self._folder)
            system.create_private_folder(self._folder)
        system.when_free(lambda: self._commit(most, progress))

    def _commit(self, most: int | None, progress: Progress) -> None:
        self._segments.remove_uncommitted()
        dropped = self._passages.dropped_after(self._dropped)
        first = self.through
        last = min(self._passages.last(), first + most) if most else self._passages.last()
        with _writer(self._folder) as writer:
            done = first
            while page := [passage for passage in self._passages.read_after(done, _PAGE) if passage.id <= last]:
                progress("Indexing keywords", done - first, last - first)
                for passage in page:
                    writer.add_document(_document(passage))
                done = page[-1].id
            if dropped:
                writer.delete_documents_by_query(Query.term_set_query(_SCHEMA, "id", [row[1] for row in dropped]))
            writer.delete_documents_by_term("labels", _BOOKMARK)
            bookmark = tantivy.Document(labels=_BOOKMARK)
            bookmark.add_unsigned("marks", last)
            bookmark.add_unsigned("marks", dropped[-1][0] if dropped else self._dropped)
            writer.add_document(bookmark)
            writer.commit()


@contextmanager
def _writer(folder: str) -> Iterator[tantivy.IndexWriter]:
    try:
        writer = tantivy.Index(_SCHEMA, folder).writer(heap_size=64_000_000, num_threads=1)
        try:
            yield writer
        finally:
            # This also releases Tantivy's own lock, which would otherwise last as long as any traceback.
            writer.wait_merging_threads()
    except ValueError as error:
        # Tantivy reports every failure this way, a full disk included.
        failure = PermissionError if _IN_USE.search(str(error)) else OSError
        raise failure(f"The keyword index could not be written: {error}") from error


def _document(passage: Passage) -> tantivy.Document:
    document = tantivy.Document()
    document.add_unsigned("id", passage.id)
    document.add_integer("time", passage.time)
    document.add_text("terms", passage.terms)
    for column in _LABELS:
        if (value := getattr(passage, column)) is not None:
            document.add_text("labels", f"{column}:{value}")
    return document


def _any(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _phrase(terms: list[str]) -> Query:
    # The parts of a word such as GitHub stand between it and its neighbours. The ranking checks the text itself.
    return Query.phrase_query(_SCHEMA, "terms", [*terms], slop=4) if len(terms) > 1 else _term(terms[0])


def _term(term: str) -> Query:
    return Query.term_query(_SCHEMA, "terms", term, index_option="freq")


def _label(label: str) -> Query:
    return Query.term_query(_SCHEMA, "labels", label, index_option="basic")
