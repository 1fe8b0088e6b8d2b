"""A query, and the passages that it may return. Its text is only ever analysed, never parsed as syntax."""

import json
import re
from collections.abc import Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain

from lorebook.base import limits
from lorebook.base.redaction import storable
from lorebook.base.values.items import Role
from lorebook.base.values.search import Filters
from lorebook.search.analysis import STOP_TERMS, analyse, code, content_terms
from lorebook.search.dates import periods, without_times
from lorebook.search.english import (
    ABOUT_A_COMMAND,
    ABOUT_AN_OUTCOME,
    ABOUT_THE_ASSISTANT,
    ABOUT_THE_PAST,
    ABOUT_THE_USER,
    ROUTINE_WORDS,
)
from lorebook.search.fields import Field
from lorebook.search.languages import phrases
from lorebook.search.languages.detection import language_of
from lorebook.search.languages.query_terms import IsKnown, is_across_words, small_among, stems, without_routine
from lorebook.search.pasted_errors import error_part, is_pasted_error, without_details
from lorebook.store.reader import filter_conditions

_QUOTED = re.compile(r'"([^"]+)"|“([^“”]+)”')
_NAME = re.compile(r"\w+(?:[-./]\w+)*", re.ASCII)
# Shapes that only code has. Product names such as iPhone, PostgreSQL and node.js are ordinary words.
_IDENTIFIER = re.compile(
    r"\w_\w|[A-Za-z]{2}-\d{2}|\d[a-z]+\d|\d\.\d+\.\d|/.*[/.]\w|[a-z][A-Z][a-z]+[A-Z]|^(?=\w{11}).*[A-Za-z][A-Z][a-z]{3}"
)
_LONGEST_LOOK_UP = 25
"""In words."""
ROUTINE_TERMS = frozenset(analyse(ROUTINE_WORDS))


class Query:
    """A question may also be answered by neighbouring messages. Bare keywords must match the passage itself."""

    def __init__(
        self,
        text: str,
        speakers: Set[int] = frozenset(),
        now: datetime | None = None,
        *,
        is_error: bool = False,
        is_known: IsKnown | None = None,
    ) -> None:
        given = storable((text if is_error else error_part(text)).strip()[: limits.SEARCHED_CHARACTERS])
        self.is_error = is_error or is_pasted_error(given)
        self.text = without_details(given) if self.is_error else given
        words = analyse(self.text)
        unquoted = _QUOTED.sub(" ", self.text)
        plain = _NAME.sub(lambda name: name[0] if name[0].isalpha() else " ", unquoted)
        self.language = language = None if self.is_error else language_of(unquoted.strip() or self.text)
        """None for English."""
        self.is_asked = bool(re.search("[?？؟]", unquoted)) or phrases.asks(unquoted, language)
        small = STOP_TERMS | small_among(words, unquoted, language, is_asked=self.is_asked)
        self.is_question = self.is_error or self.is_asked or not small.isdisjoint(analyse(plain))

        content = [word for word in words if word not in small] or words
        if is_known and language and self.is_question:
            content = [word for word in content if not is_across_words(word, is_known)] or content
        named = [word for word in content if self.is_question and code(word) in speakers]
        # A speaker's name says who spoke, so it is not searched for as a topic.
        self.sequence = [word for word in content if word not in named] or content
        typed = list(dict.fromkeys(self.sequence))[: limits.SEARCHED_TERMS]
        self._stems = stems(self.text, typed, is_known) if is_known and (language or not self.is_question) else {}
        # A form that no passage has would only count as lacking.
        self.typed = [term for term in typed if term not in self._stems or (is_known and is_known(term))]
        """The terms without their stems in other languages, which come after them in `terms`."""
        self.terms = list(dict.fromkeys([*self.typed, *chain(*self._stems.values())]))
        self.content = [term for term in self.terms if term not in small]
        self.speaker = code(named[0]) if named else None
        self.role: Role | None = None
        """The role whose messages the query asks about, if it says "you" or "I" and names no speaker."""
        if not named and ABOUT_THE_ASSISTANT.search(unquoted):
            self.role = "assistant"
        elif not named and ABOUT_THE_USER.search(unquoted):
            self.role = "user"

        # Nobody is looking up the quotations in an error, or the names in any long text that was pasted.
        quotations = [] if self.is_error else _QUOTED.findall(self.text)
        self.phrases = [terms for quoted in quotations if (terms := analyse("".join(quoted).lower()))]
        is_pasted = self.is_error or len(self.text.split()) > _LONGEST_LOOK_UP or "\n" in self.text
        names = (analyse(name) for name in _NAME.findall(self.text) if _IDENTIFIER.search(name) and not is_pasted)
        self.identifiers = list(dict.fromkeys(terms[-1] for terms in names if terms))[: limits.SEARCHED_TERMS]
        self.details = sorted(content_terms(given) - set(words))[: limits.SEARCHED_TERMS] if self.is_error else []
        """An error's line numbers, hashes and folders. They only tell its occurrences apart."""
        self.asks_for_command = bool(ABOUT_A_COMMAND.search(unquoted)) and not self.is_error
        self.is_about_the_past = bool(ABOUT_THE_PAST.search(unquoted)) or phrases.is_about_the_past(unquoted, language)
        self.asks_for_outcome = bool(ABOUT_AN_OUTCOME.search(unquoted))
        self._with_times = phrases.with_english_times(self.text, language)
        self.periods = periods(self._with_times, now or datetime.now())

    @cached_property
    def topic(self) -> list[str]:
        """The terms that give the query's topic, without times or words that only instruct an agent."""
        terms = analyse(without_routine(without_times(self._with_times) if self.periods else self.text, self.language))
        terms += [stem for term in terms for stem in self._stems.get(term, ())]
        return [term for term in self.content if term in terms and term not in ROUTINE_TERMS]


@dataclass(frozen=True)
class Scope:
    """The shelves that a view allows, narrowed by filters."""

    shelves: tuple[int, ...]
    filters: Filters = field(default_factory=Filters)
    without_session: str | None = None
    fields: tuple[Field, ...] = ()
    """None given means all."""

    def during(self, since: int, until: int) -> "Scope":
        since, until = max(since, self.filters.since or since), min(until, self.filters.until or until)
        return replace(self, filters=replace(self.filters, since=since, until=max(since + 1, until)))

    @cached_property
    def condition(self) -> tuple[str, tuple[object, ...]]:
        """SQL over `passages`, and its values. The plus sign leaves the choice of index to the caller."""
        tests: dict[str, object] = {"+shelf IN (SELECT value FROM json_each(?))": json.dumps(self.shelves)}
        tests |= filter_conditions(self.filters, "item")
        if self.without_session:
            tests["session IS NOT ?"] = self.without_session
        if self.fields:
            tests["field IN (SELECT value FROM json_each(?))"] = json.dumps(self.fields)
        return " AND ".join(tests), tuple(tests.values())
