"""Turning ranked passages into citations. A passage is verified only once it is read back from its commit."""

import os
from bisect import bisect_left
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import Any

from lorebook.base.errors import LorebookError, Unavailable
from lorebook.base.json_codec import to_json
from lorebook.base.settings import Config
from lorebook.base.values.citations import Candidate, Citation, Findings, Reason
from lorebook.base.values.references import Reference
from lorebook.base.values.search import Request
from lorebook.base.values.views import View
from lorebook.search.analysis import analyse
from lorebook.search.query import Query
from lorebook.search.searcher import embed_queue
from lorebook.search.sources import checkouts, files, registry
from lorebook.search.sources.corpus import Chunk
from lorebook.search.sources.indexes import SourceIndex, SourceIndexes
from lorebook.search.sources.ranking import Ranker, Scored
from lorebook.search.sources.registry import Source
from lorebook.search.sources.uncommitted import changed_paths, new_chunks

_CITATIONS, _ANSWERS = 5, 3
_BUDGET = 7_000
_EXCERPT_LENGTHS = (1_600, 1_100, 800, 600, 450, 300, 150)
"""Characters for an excerpt. The first that keeps a default result within its budget is taken."""
_EXCERPT_LENGTH_BESIDE_MEMORY = 450
"""Three of these fit in the room that a model's result has left after memory's own hits."""


@dataclass(frozen=True)
class _Hit:
    """A ranked passage. If it cannot be verified, `reason` says why."""

    scored: Scored
    source: Source
    commit: str
    ranker: Ranker
    reason: Reason | None
    dirty: bool = False
    redacted: Collection[int] = ()

    @cached_property
    def _lines(self) -> list[tuple[str, set[str]]]:
        lines = self.scored.chunk.text.split("\n")
        return [(line, self.ranker.term_weights.keys() & analyse(line)) for line in lines]

    def window(self, limit: int) -> tuple[int, int] | None:
        """The lines, counted within the passage, that hold most of the query and no redaction."""
        chunk, lines = self.scored.chunk, self._lines
        windows = []
        for start in range(len(lines)):
            sizes = accumulate(len(line) + 1 for line, _ in lines[start:])
            for end, size in enumerate(sizes, start):
                if chunk.start + end in self.redacted or (size > limit and end > start):
                    break
            else:
                end = len(lines)
            if end > start and lines[start][0].strip():
                terms = [term for _, found in lines[start:end] for term in found]
                coverage = sum(map(self.ranker.term_weights.__getitem__, set(terms))) + 0.01 * len(terms)
                windows.append((coverage + 0.1 * (start == 0 and chunk.is_opening), end - start, -start))
        if not windows:
            return None
        _, count, start = max(windows)
        return -start, count - start

    def citation_fields(self, limit: int) -> dict[str, Any]:
        chunk = self.scored.chunk
        start, end = self.window(limit) or (0, 1)
        excerpt = "\n".join(line for line, _ in self._lines[start:end]).rstrip("\n")
        first = chunk.start + start
        pinned = None if self.reason == "uncommitted" else self.commit
        reference = Reference(self.source.name, pinned, chunk.path, first, first + excerpt.count("\n"))
        place = {"id": str(reference), "source": self.source.name, "commit": self.commit, "path": chunk.path}
        lines = {"line_start": reference.start, "line_end": reference.end}
        return place | lines | {"excerpt": excerpt, "title": chunk.title}


def search(
    library: SourceIndexes, config: Config, view: View, request: Request, most: int | None, *, is_short: bool = False
) -> tuple[Findings | None, list[str]]:
    """Return the findings, or None if no source is in view, and warnings.

    A commit with more than `most` new files is left for the worker to index. A result that `is_short` has short
    excerpts, which are cut here since only here is it known which of their lines matter.
    """
    if not (sources := registry.sources(library.store.database, view)):
        return None, []
    query, count = Query(request.text), request.citations or _CITATIONS
    found: list[_Hit] = []
    warnings: list[str] = []
    for source in sources if query.terms else ():
        try:
            found += _SourceSearch(library, source, view, most).find(config, query, request.is_task, count, warnings)
        except LorebookError as error:
            warnings.append(str(error))
    # Two sources may be two branches of one repository.
    distinct = {(hit.scored.chunk.path, hit.scored.chunk.text, hit.reason): hit for hit in reversed(found)}
    found = sorted(distinct.values(), key=lambda hit: -hit.scored.score)
    within = cache(lambda limit: _findings(found, count, request.citations or _ANSWERS, limit))

    def fits(limit: int) -> bool:
        return bool(request.citations) or len(to_json(within(limit), indent=4).encode()) <= _BUDGET

    lengths = [length for length in _EXCERPT_LENGTHS if not is_short or length <= _EXCERPT_LENGTH_BESIDE_MEMORY]
    return within(lengths[bisect_left(lengths[:-1], True, key=fits)]), warnings


def _findings(found: Sequence[_Hit], count: int, short_count: int, limit: int) -> Findings:
    verified, answerable = [], []
    for hit in [hit for hit in found if not hit.reason][:count]:
        fields = hit.citation_fields(limit)
        support = hit.ranker.support(f"{hit.scored.chunk.heading} {fields['excerpt']}")
        verified.append(citation := Citation(**fields, support=support, dirty=hit.dirty))
        answerable += [citation] if hit.scored.is_answer else []
    unverified = [(hit, hit.reason) for hit in found if hit.reason and hit.scored.is_answer][:short_count]
    candidates = [Candidate(**hit.citation_fields(limit // 2), reason=reason) for hit, reason in unverified]
    return Findings(not answerable, answerable[:short_count], verified, candidates)


class _SourceSearch:
    def __init__(self, library: SourceIndexes, source: Source, view: View, most: int | None) -> None:
        self._source, self._most = source, most
        self._repository = checkouts.repository_of(library.store.home, source, view.checkout)
        self._index = library.index(source)

    def find(self, config: Config, query: Query, is_task: bool, count: int, warnings: list[str]) -> list[_Hit]:
        source, repository, index = self._source, self._repository, self._index
        has_working_tree = not source.branch and os.path.exists(os.path.join(repository.root, ".git"))
        with changed_paths(repository, index.folder) if has_working_tree else nullcontext(list) as changes:
            head = checkouts.head_of(repository, source)
            index.follow(repository, head, most=self._most)
            indexed = head if index.contents.has(head) else index.contents.latest() or head
            if not index.contents.has(head) or index.keywords.through < index.contents.last():
                warnings.append(f"The index of {source.name} is behind. `lorebook source sync` catches it up now.")
            ranker = Ranker(index, indexed, query, is_task=is_task)
            try:
                if vectors := index.vectors(config):
                    warnings += embed_queue(vectors)
                ranked = ranker.committed(vectors)
            except Unavailable as error:
                warnings.append(f"Searched by keyword only. {error}")
                ranked = ranker.committed(None)
            best = ranked[: 2 * count]
            paths = list(dict.fromkeys(scored.chunk.path for scored in best))
            blobs = dict(zip(paths, repository.blobs([f"{head}:{path}" for path in paths]), strict=True))
            generated = [Chunk(0, path, 1, 1, "", False, "") for path in _generated(index, indexed, tuple(query.terms))]
            changed = changes()
        found = [self._verify(scored, blobs[scored.chunk.path], ranker, head, indexed, changed) for scored in best]
        found += (_Hit(scored, source, indexed, ranker, "generated") for scored in ranker.ranked(generated))
        uncommitted = ranker.ranked(list(new_chunks(repository, head, changed)))
        return found + [_Hit(scored, source, head, ranker, "uncommitted") for scored in uncommitted]

    def _verify(
        self, scored: Scored, blob: bytes | None, ranker: Ranker, head: str, indexed: str, changed: Collection[str]
    ) -> _Hit:
        chunk = scored.chunk
        claimed = dict(enumerate(chunk.text.split("\n"), chunk.start))
        actual = dict(enumerate(files.lines_of(blob or b"")[chunk.start - 1 : chunk.end], chunk.start))
        differing = {number for number, line in claimed.items() if actual.get(number) != line}
        if differing and not differing <= files.text_of(blob or b"").redacted:
            return _Hit(scored, self._source, indexed, ranker, "stale index")
        found = _Hit(scored, self._source, head, ranker, None, chunk.path in changed, differing)
        # No verified excerpt has a redacted line, so it cannot answer for one.
        matching = {number for number, line in claimed.items() if differing and ranker.support(line) != "unknown"}
        if (matching and matching <= differing) or (differing and found.window(0) is None):
            return _Hit(scored, self._source, head, ranker, "redacted")
        return found


def _generated(index: SourceIndex, commit: str, terms: tuple[str, ...]) -> list[str]:
    """Find generated files by their names, since their text is not indexed."""
    names = _generated_names(index, commit)
    return [path for path, named in names if len(named.intersection(terms)) * 2 > len(terms)][:_CITATIONS]


@lru_cache(maxsize=16)
def _generated_names(index: SourceIndex, commit: str) -> list[tuple[str, frozenset[str]]]:
    found = index.contents.files_at(commit, f"skipped = '{files.GENERATED}'")
    return [(path, frozenset(analyse(path))) for path, _, _ in found]
