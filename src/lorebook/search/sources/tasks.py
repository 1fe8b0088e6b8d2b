"""Finding the code that a task will change.

A question is answered by lines that have its rarest words. A task's rarest words are often those of what does not
exist yet, and the rest name the place where it will go. So here words count alike, and a passage's name counts most.
"""

import re
from collections.abc import Set

from lorebook.search.analysis import analyse
from lorebook.search.query import Query
from lorebook.search.sources.corpus import Chunk, is_secondary
from lorebook.search.sources.files import is_prose

_VERBS = frozenset(
    analyse(
        "add allow change create extend fix implement improve introduce let make move please refactor remove rename "
        "replace rewrite support update use write"
    )
)
# A word that is written as code. A capital tells nothing at the start of a sentence.
_SYMBOL = re.compile(r"(?<=`)\w+|\w+_\w+|\w+(?=\(\))|(?<=[\w,] )[A-Z]\w+|\w*[a-z][A-Z]\w*")

_SHARE_IF_NAMED, _SHARE_OTHERWISE = 0.4, 0.6
"""How many of a task's words a passage needs, according to whether its path or its title has one of them."""
_WEIGHTS = {"named": 1.0, "defines": 0.5, "prose": -0.3}


class Task:
    """In each method, `heading` has the terms of the passage's path and title."""

    def __init__(self, query: Query) -> None:
        self._terms = set(query.terms) - _VERBS or set(query.terms)
        self._symbols = set(_SYMBOL.findall(query.text))
        self._is_routine = not query.topic

    def is_about(self, chunk: Chunk, heading: Set[str], terms: Set[str]) -> bool:
        if self._defines_a_symbol(chunk):
            return True
        if self._is_routine:
            # "Run the tests and commit" is about no code, although "fix the retry" is.
            return self._terms <= heading and not is_secondary(chunk.path)
        share = len(self._terms & terms) / len(self._terms)
        return share >= (_SHARE_IF_NAMED if self._terms & heading else _SHARE_OTHERWISE)

    def bonus(self, chunk: Chunk, heading: Set[str]) -> float:
        """What is added to the score that the passage would have for a question."""
        signals = {
            # A test's name is a sentence, and so has more of any task's words than the code that it tests.
            "named": 0 if is_secondary(chunk.path) else len(self._terms & heading) / len(self._terms),
            "defines": self._defines_a_symbol(chunk),
            "prose": is_prose(chunk.path),
        }
        return sum(_WEIGHTS[name] * value for name, value in signals.items())

    def _defines_a_symbol(self, chunk: Chunk) -> bool:
        return not is_prose(chunk.path) and not self._symbols.isdisjoint(chunk.title.split(" > "))
