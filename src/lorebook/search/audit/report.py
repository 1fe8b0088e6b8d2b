"""Holding the citations in captured replies against the trail and against the repositories."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import Literal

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

_UNASKED = ("briefing", "recall")
_LOOKUPS = ("search", "get", "context")
_SLACK = 2_000
"""A host stamps a message a moment before or after the calls around it."""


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
    whole = list(trail.calls(store.home))
    if not whole:
        return Audit(None, {}, 0, 0, 0, [], 0, 0)
    since, calls = max(since, whole[0].time), [call for call in whole if call.place in places]
    replies = Reader(store.database, view).replies_since(since, domains)
    judge = _Judge(store, view, calls)
    verdicts = [verdict for reply, _ in replies for verdict in judge.verdicts(reply)]
    lookups = [call.time for call in calls if call.tool.removeprefix("memory_") in _LOOKUPS]
    with_files = [(began - _SLACK, to_milliseconds(reply.time) + _SLACK) for reply, began in replies if reply.files]
    asked = [call for call in calls if call.time >= since and call.tool not in _UNASKED]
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


class _Judge:
    def __init__(self, store: Store, view: View, calls: list[Call]) -> None:
        self._store, self._view = store, view
        self._given: dict[str, int] = {}
        self._ranges: dict[str, list[tuple[Reference, int]]] = {}
        for call in calls:
            for id in call.ids:
                if self._given.setdefault(id, call.time) == call.time and ":" in id:
                    self._ranges.setdefault((one := Reference.parse(id)).path, []).append((one, call.time))
        self._resolves = cache(self._look_up)
        self._opened = cache(self._files_of)

    def verdicts(self, reply: Item) -> Iterator[Doubt | None]:
        """One for each citation. Lines that the agent read with its own tools need not have come from Lorebook."""
        time = to_milliseconds(reply.time) + _SLACK

        def verdict(citation: str, resolves: bool, was_given: bool) -> Doubt | None:
            is_sound = resolves and was_given
            return (
                None
                if is_sound
                else Doubt(reply.id, reply.time, citation, "was never returned" if resolves else "does not resolve")
            )

        for id in dict.fromkeys(CITED.findall(reply.text)):
            if (exists := bool(self._store.items.count(id=id))) or not id.isalpha():
                yield verdict(id, exists, self._given.get(id, time + 1) <= time)
        for cited in dict.fromkeys(filter(None, map(self._completed, references_in(reply.text)))):
            was_read = not cited.commit and cited.path in self._opened(reply.session)
            given = (one for one, when in self._ranges.get(cited.path, ()) if when <= time)
            resolves = self._resolves(cited) or (was_read and cited.path not in self._paths)
            yield verdict(str(cited), resolves, was_read or any(_overlap(cited, one) for one in given))

    @cached_property
    def _paths(self) -> set[str]:
        listed = self._view.checkout and Repository(self._view.checkout).ask(
            "ls-files", "-z", "-co", "--exclude-standard"
        )
        return set(filter(None, listed.split("\0")))

    def _completed(self, cited: Reference) -> Reference | None:
        """With its path from the repository's top. None for what only looks like a citation, or is about other code."""
        path = cited.path.removeprefix(f"{self._view.checkout}/") if self._view.checkout else cited.path
        if cited.commit or path in self._paths or path in self._ranges:
            return cited._replace(path=path)
        if endings := [known for known in self._paths if known.endswith(f"/{path.lstrip('/')}")]:
            return cited._replace(path=endings[0]) if len(endings) == 1 else None
        top = path.partition("/")[0]
        return cited._replace(path=path) if any(known.startswith(f"{top}/") for known in self._paths) else None

    def _files_of(self, session: str | None) -> set[str]:
        rows = self._store.items.find(session=session) if session else []
        return {path for row in rows for path in json.loads(row.files or "[]")}

    def _look_up(self, cited: Reference) -> bool:
        if not cited.commit and cited.path in self._paths:
            data = Repository(self._view.checkout).working_copy(cited.path)
            return data is None or (cited.end or 0) <= len(files.lines_of(data))
        try:
            return line_reader.read(self._store.home, self._store.database, self._view, cited).line_end == cited.end
        except LorebookError:
            return False


def _overlap(cited: Reference, given: Reference) -> bool:
    commits = sorted((cited.commit or "", given.commit or ""), key=len)
    return (
        commits[1].startswith(commits[0])
        and (cited.start or 0) <= (given.end or 0)
        and (given.start or 0) <= (cited.end or 0)
    )
