"""A query, and the passages that it may return. Its text is only ever analysed, never parsed as syntax."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from lorebook.model.items import KINDS
from lorebook.model.search import Filters
from lorebook.search.analysis import analyse

LONGEST = 4_000
_MOST_TERMS = 64

STOP_WORDS = frozenset(
    analyse(
        """a about after again all also am an and any are as at be because been before being both but by can could
        did do does doing for from had has have having he her here hers him his how i if in into is it its just me
        more most my no nor not of on only or other our ours she should so some such than that the their theirs them
        then there these they this those to too us very was we were what when where which while who whom why will
        with would you your yours i'm i've i'd i'll don't didn't doesn't can't it's"""
    )
)
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”')


class Query:
    def __init__(self, text: str) -> None:
        self.text = text[:LONGEST].encode(errors="replace").decode().strip()
        self.words = analyse(self.text)
        distinct = list(dict.fromkeys(self.words))
        self.content = [term for term in distinct if term not in STOP_WORDS][:_MOST_TERMS]
        self.terms = self.content or distinct[:_MOST_TERMS]

    @cached_property
    def phrases(self) -> list[list[str]]:
        return [terms for quoted in _QUOTED.findall(self.text) if (terms := analyse("".join(quoted)))]


@dataclass(frozen=True)
class Scope:
    """The shelves that a view allows, narrowed by filters."""

    shelves: tuple[int, ...]
    filters: Filters

    @cached_property
    def labels(self) -> dict[str, str]:
        """The columns that must have a given value."""
        filters = self.filters
        labels = {"session": filters.session, "host": filters.host, "role": filters.role}
        labels["kind" if filters.type in KINDS else "type"] = filters.type
        return {column: value for column, value in labels.items() if value is not None}

    @cached_property
    def condition(self) -> tuple[str, tuple[object, ...]]:
        """SQL over `passages`, and its values. The plus sign leaves the choice of index to the caller."""
        tests: dict[str, object] = {"+shelf IN (SELECT value FROM json_each(?))": json.dumps(self.shelves)}
        tests |= {f"{column} = ?": value for column, value in self.labels.items()}
        tests |= {"time >= ?": self.filters.since, "time < ?": self.filters.until}
        used = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(used), tuple(used.values())
