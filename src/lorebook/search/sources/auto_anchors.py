"""Anchoring a distilled entry to the lines or symbols that its text names. No model is involved."""

import os
import re
from contextlib import suppress

from lorebook.base import times
from lorebook.base.errors import LorebookError
from lorebook.base.ids import derived_id
from lorebook.base.paths import is_folder
from lorebook.base.values.references import Reference, references_in
from lorebook.search.sources import anchors, files, line_reader
from lorebook.search.sources.chunking import extent
from lorebook.search.sources.corpus import is_secondary
from lorebook.search.sources.git import Repository
from lorebook.store.database import Database
from lorebook.store.kinds.entries import StoredAnchor
from lorebook.store.memory.projects import known_folders

_MOST_ANCHORS = 3
_RECENT_MILLISECONDS = 3_600_000
"""A turn this recent is taken to refer to the working tree, and an older one to the last commit before it."""
_SYMBOL = re.compile(
    r"`(?:\w+\.)*([A-Za-z_]\w{3,})(?:\(\))?`|\b([A-Za-z_]\w{3,})\(\)|\b(\w*[a-z](?:_[a-z]|[A-Z][a-z])\w*|[A-Z]+_[A-Z_]+)\b"
)
_LINES_IN_PROSE = re.compile(r"\blines? (\d{1,6})(?:(?:-|–| to )(\d{1,6}))? (?:of|in) `?([\w./-]+\.\w+)")


def anchors_for(
    database: Database, domain: str, entry: str, text: str, time: int, branch: str | None
) -> list[StoredAnchor]:
    in_prose = (f"{path}:{start}-{end or start}" for start, end, path in _LINES_IN_PROSE.findall(text))
    lines = [*references_in(text), *map(Reference.parse, in_prose)]
    symbols = list(dict.fromkeys("".join(found) for found in _SYMBOL.findall(text)))[: 2 * _MOST_ANCHORS]
    folders = filter(is_folder, known_folders(database, domain))
    roots = (root for root in folders if os.path.exists(os.path.join(root, ".git")))
    found: dict[Reference, StoredAnchor] = {}
    if (lines or symbols) and (root := next(roots, None)):
        code = _RepositoryAtTurn(root, time, branch)
        with suppress(LorebookError):
            for reference in lines or [place for symbol in symbols for place in code.definition(symbol)]:
                with suppress(LorebookError):
                    data, id = code.content(reference.path), derived_id(entry, str(reference))
                    source = anchors.checkout_source(root)
                    found[reference] = anchors.make_anchor(source, domain, code.commit, reference, data, id)
    return list(found.values())[:_MOST_ANCHORS]


class _RepositoryAtTurn:
    """A repository as it was at the time of a turn."""

    def __init__(self, root: str, time: int, branch: str | None) -> None:
        self._repository = repository = Repository(root)
        tip = (branch and repository.commit(branch)) or "HEAD"
        self.commit = repository.ask("rev-list", "-1", f"--before=@{time // 1000 + 1}", tip, "--")
        self._is_current = times.now() - time < _RECENT_MILLISECONDS and self.commit == repository.commit()

    def content(self, path: str) -> bytes:
        line_reader.check_path(path)
        working = self._repository.working_copy(path) if self._is_current else None
        return working or (line_reader.content(self._repository, self.commit, path) if self.commit else b"")

    def definition(self, symbol: str) -> list[Reference]:
        """Where a symbol is defined, or nothing unless there is exactly one such place."""
        if not self.commit:
            return []
        where = "--untracked" if self._is_current else self.commit
        listed = self._repository.ask("grep", "-l", "-z", "-I", "-w", "-F", "-e", symbol, where, "--")
        names = (name.removeprefix(f"{self.commit}:") for name in listed.split("\0")[:-1])
        code = (path for path in names if not (files.skipped_by_name(path) or files.is_prose(path)))
        if len(paths := [path for path in code if not is_secondary(path)]) > 30:
            return []
        spans = {path: extent(files.lines_of(self.content(path)), symbol) for path in paths}
        found = [Reference(None, None, path, *span) for path in paths for span in spans[path]]
        return found if len(found) == 1 else []
