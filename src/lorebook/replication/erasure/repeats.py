"""Recognising some texts where they are repeated, also with other small words or other endings."""

import re
from collections.abc import Iterable, Iterator

from lorebook.base.ids import CITED
from lorebook.search.analysis import STOP_TERMS, analyse
from lorebook.search.english import ROUTINE_WORDS

_RUN = 5
"""So many telling words in a row do not come about by chance."""
_SHORTEST_SENTENCE = 3
_SMALL = STOP_TERMS | frozenset(analyse(ROUTINE_WORDS))
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")


class Echoes:
    """`brief` texts are looked for however few words they have. Citing one of `ids` counts as repeating it."""

    def __init__(self, texts: Iterable[str], brief: Iterable[str], ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._runs: dict[int, set[int]] = {}
        for text in brief:
            self._add(_telling(text), least=1)
        for text in texts:
            for piece in (text, *_SENTENCE_END.split(text)):
                self._add(_telling(piece), least=_SHORTEST_SENTENCE)

    def are_in(self, text: str) -> bool:
        terms = _telling(text)
        is_repeated = any(not runs.isdisjoint(_windows(terms, size)) for size, runs in self._runs.items())
        return is_repeated or not self._ids.isdisjoint(CITED.findall(text))

    def _add(self, terms: list[str], least: int) -> None:
        if (size := min(len(terms), _RUN)) >= least:
            self._runs.setdefault(size, set()).update(_windows(terms, size))


def resemble(one: str, other: str) -> bool:
    """Whether half of the shorter text's telling words are in the other."""
    shorter, longer = sorted((set(_telling(one)), set(_telling(other))), key=len)
    return bool(shorter) and 2 * len(shorter & longer) >= len(shorter)


def _telling(text: str) -> list[str]:
    # In Chinese and Japanese each character is a term, beside the pairs that it is in.
    return [term for term in analyse(text) if term not in _SMALL and (len(term) > 1 or term.isdigit())]


def _windows(terms: list[str], size: int) -> Iterator[int]:
    return map(hash, zip(*(terms[start:] for start in range(size)), strict=False))
