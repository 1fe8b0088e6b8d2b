"""Checking the citations in captured replies against the audit trail and the repositories."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import Literal

from lorebook.base import paths
from lorebook.base.errors import LorebookError
from lorebook.base.ids import CITED
from lorebook.base.times import to_datetime, to_milliseconds
from lorebook.base.values.items import Item
from lorebook.base.values.references import Reference, references_in
from lorebook.base.values.views import View
from lorebook.search.audit import trail
from lorebook.search.audit.trail import Call
from lorebook.search.sources import files, line_reader
from lorebook.search.sources.git import Repository
from lorebook.store.reader import Reader
from lorebook.store.store import Store

_AUTOMATIC_TOOLS = ("briefing", "recall")
_LOOKUP_TOOLS = ("search", "get", "context")
_MARGIN = 2_000
"""A host's timestamp on a message may be this many milliseconds before or after the calls around it."""


@dataclass(frozen=True)
class Doubt:
    message: str
    time: datetime
    citation: str
    problem: Literal["does not resolve", "was never returned"]


@dataclass(frozen=True)
class Audit:
    """Of the replies since `since`, which is never before the trail begins. `calls` counts by tool.

    `turns_with_files` used the host's own file tools, and `turns_without_asking` did so without a look-up here.
    """

    since: datetime | None
    calls: dict[str, int]
    failed_calls: int
    replies: int
    citations: int
    doubts: list[Doubt]
    turns_with_files: int
    turns_without_asking: int


def audit(store: Store, view: View, domains: Sequence[str], since: int) -> Audit:
    places = {trail.place_of(view.persona, domain) for domain in domains}
    all_calls = list(trail.calls(store.home))
    if not all_calls:
        return Audit(None, {}, 0, 0, 0, [], 0, 0)
    since, calls = max(since, all_calls[0].time), [call for call in all_calls if call.place in places]
    replies = Reader(store.database, view).replies_since(since, domains)
    checker = _CitationChecker(store, view, calls)
    verdicts = [verdict for reply, _ in replies for verdict in checker.verdicts(reply)]
    lookups = [call.time for call in calls if call.tool.removeprefix("memory_") in _LOOKUP_TOOLS]
    with_files = [(began - _MARGIN, to_milliseconds(reply.time) + _MARGIN) for reply, began in replies if reply.files]
    asked = [call for call in calls if call.time >= since and call.tool not in _AUTOMATIC_TOOLS]
    return Audit(
        since=to_datetime(since),
        calls=dict(Counter(call.tool for call in asked)),
        failed_calls=sum(call.outcome != "ok" for call in asked),
        replies=len(replies),
        citations=len(verdicts),
        doubts=list(filter(None, verdicts)),
        turns_with_files=len(with_files),
        turns_without_asking=sum(not any(start <= time <= end for time in lookups) for start, end in with_files),
    )


class _CitationChecker:
    def __init__(self, store: Store, view: View, calls: list[Call]) -> None:
        self._store, self._view = store, view
        self._first_returned: dict[str, int] = {}
        self._ranges: dict[str, list[tuple[Reference, int]]] = {}
        for call in calls:
            for id in call.ids:
                if self._first_returned.setdefault(id, call.time) == call.time and ":" in id:
                    self._ranges.setdefault((reference := Reference.parse(id)).path, []).append((reference, call.time))
        self._resolves = cache(self._lines_exist)
        self._session_files = cache(self._files_of)

    def verdicts(self, reply: Item) -> Iterator[Doubt | None]:
        """A doubt or None for each citation. Lines that the agent read itself need not have come from Lorebook."""
        time = to_milliseconds(reply.time) + _MARGIN

        def verdict(citation: str, resolves: bool, was_returned: bool) -> Doubt | None:
            if not resolves:
                return Doubt(reply.id, reply.time, citation, "does not resolve")
            return None if was_returned else Doubt(reply.id, reply.time, citation, "was never returned")

        for id in dict.fromkeys(CITED.findall(reply.text)):
            if (exists := bool(self._store.items.count(id=id))) or not id.isalpha():
                yield verdict(id, exists, self._first_returned.get(id, time + 1) <= time)
        for cited in dict.fromkeys(filter(None, map(self._with_full_path, references_in(reply.text)))):
            was_read = not cited.commit and cited.path in self._session_files(reply.session)
            returned = (lines for lines, when in self._ranges.get(cited.path, ()) if when <= time)
            resolves = self._resolves(cited) or (was_read and cited.path not in self._paths)
            yield verdict(str(cited), resolves, was_read or any(_overlap(cited, lines) for lines in returned))

    @cached_property
    def _paths(self) -> set[str]:
        root = self._view.checkout
        listed = root and Repository(root).ask("ls-files", "-z", "-co", "--exclude-standard")
        return set(filter(None, listed.split("\0")))

    def _with_full_path(self, cited: Reference) -> Reference | None:
        """The citation with its path from the repository's root, or None if it does not refer to this repository."""
        path = paths.inside(cited.path, self._view.checkout) or cited.path
        if cited.commit or path in self._paths or path in self._ranges:
            return cited._replace(path=path)
        if endings := [known for known in self._paths if known.endswith(f"/{path.lstrip('/')}")]:
            return cited._replace(path=endings[0]) if len(endings) == 1 else None
        top = path.partition("/")[0]
        return cited._replace(path=path) if any(known.startswith(f"{top}/") for known in self._paths) else None

    def _files_of(self, session: str | None) -> set[str]:
        rows = self._store.items.find(session=session) if session else []
        return {path for row in rows for path in json.loads(row.files or "[]")}

    def _lines_exist(self, cited: Reference) -> bool:
        if not cited.commit and cited.path in self._paths:
            data = Repository(self._view.checkout).working_copy(cited.path)
            return data is None or (cited.end or 0) <= len(files.lines_of(data))
        try:
            return line_reader.read(self._store.home, self._store.database, self._view, cited).line_end == cited.end
        except LorebookError:
            return False


def _overlap(cited: Reference, given: Reference) -> bool:
    shorter, longer = sorted((cited.commit or "", given.commit or ""), key=len)
    lines_overlap = (cited.start or 0) <= (given.end or 0) and (given.start or 0) <= (cited.end or 0)
    return longer.startswith(shorter) and lines_overlap
