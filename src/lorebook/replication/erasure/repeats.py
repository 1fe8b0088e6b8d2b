"""Detecting where a text is repeated, even with different stop words or word endings."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lorebook.base.ids import CITED
from lorebook.search.analysis import STOP_TERMS, analyse, code
from lorebook.search.english import ROUTINE_WORDS

_RUN_LENGTH = 5
"""This many content words in a row do not match by chance."""
_SHORTEST_SENTENCE = 3
_COMMON_IN_SESSIONS = 3
_IGNORED_TERMS = STOP_TERMS | frozenset(analyse(ROUTINE_WORDS))
_NEW_ITEM = re.compile(r"\s*(?:[-*+#]|\d+\.) ")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
_PART_OF_A_NAME = re.compile(r"[a-z_./\\:-]+")
"""A digit or an @ may belong to a key, a number or an address, which is private however often it was used."""
_CODE_JOINT = re.compile(r"[_./\\:]")


class RepeatMatcher:
    """`short_texts` are matched however few words they have. Citing one of `ids` also counts as a repeat."""

    def __init__(self, texts: Iterable[str], short_texts: Iterable[str], ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._runs: dict[int, set[int]] = {}
        self._names: set[int] = set()
        """The runs that are only the parts of one or two names, such as a path or an identifier."""
        self.codes = {1: array("I", (code(term) for id in self._ids for term in analyse(f"[{id}]")))}
        """For each length, a sequence of term codes. A text that matches has that many neighbours of one in a row."""
        for text in texts:
            for piece in (text, *_SENTENCE_END.split(text)):
                self._add(piece, minimum=_SHORTEST_SENTENCE)
        for text in short_texts:
            self._add(text, minimum=1)

    def ignore_common_names(self, texts: Iterable[tuple[str, str]]) -> None:
        """Stop matching the names that several sessions use. `texts` are the matches so far, each after its session.

        The project's folder, a file that is often edited or a word such as "GitHub" splits into enough terms to pass
        for a sentence, and would make much of the project's history a repeat.
        """
        sessions = defaultdict[int, set[str]](set)
        for session, text in texts if self._names else ():
            terms = _content_terms(text)
            for run in self._names.intersection(run for size in self._runs for run in _windows(terms, size)):
                sessions[run].add(session)
        common = {run for run, found in sessions.items() if len(found) >= _COMMON_IN_SESSIONS}
        for runs in self._runs.values():
            runs -= common

    def matches(self, text: str) -> bool:
        terms = _content_terms(text)
        is_repeated = any(not runs.isdisjoint(_windows(terms, size)) for size, runs in self._runs.items())
        return is_repeated or not self._ids.isdisjoint(CITED.findall(text))

    def repeating(self, lines: Sequence[str]) -> list[str]:
        """The lines that repeat the text, alone or together with their neighbours, as wrapped lines do."""
        found = {at for at, line in enumerate(lines) if not self._ids.isdisjoint(CITED.findall(line))}
        terms, owners = list[str](), list[int]()
        for at, line in enumerate(lines):
            # A blank line or a new item of a list is no place where a sentence was wrapped.
            own = [""] * (not line.strip() or bool(_NEW_ITEM.match(line))) + _content_terms(line)
            terms += own
            owners += [at] * len(own)
        for size, runs in self._runs.items():
            starts = (start for start, window in enumerate(_windows(terms, size)) if window in runs)
            found.update(at for start in starts for at in range(owners[start], owners[start + size - 1] + 1))
        return [lines[at] for at in sorted(found)]

    def _add(self, text: str, minimum: int) -> None:
        words = [_content_terms(word) for word in text.split()]
        terms = [term for word in words for term in word]
        if (size := min(len(terms), _RUN_LENGTH)) < minimum:
            return
        places = [place for place, word in enumerate(filter(None, words)) for _ in word]
        known = self._runs.setdefault(size, set())
        for start, run in enumerate(_windows(terms, size)):
            spanned = places[start + size - 1] - places[start] + 1
            if not (spanned < minimum and _is_name(terms[start : start + size], spanned)):
                self._names.discard(run)
            elif run not in known:
                self._names.add(run)
            known.add(run)
        self.codes.setdefault(size, array("I")).extend(map(code, terms))


def _is_name(terms: list[str], words: int) -> bool:
    """Two words make a statement, such as "Sam is HIV-positive", unless one of them is a path or an identifier."""
    return all(map(_PART_OF_A_NAME.fullmatch, terms)) and (words == 1 or any(map(_CODE_JOINT.search, terms)))


def resemble(first: str, second: str) -> bool:
    """Whether half of the shorter text's content words are in the other."""
    shorter, longer = sorted((set(_content_terms(first)), set(_content_terms(second))), key=len)
    return bool(shorter) and 2 * len(shorter & longer) >= len(shorter)


def _content_terms(text: str) -> list[str]:
    # In Chinese and Japanese each character is a term, beside the pairs that it is in.
    return [term for term in analyse(text) if term not in _IGNORED_TERMS and (len(term) > 1 or term.isdigit())]


def _windows(terms: list[str], size: int) -> Iterator[int]:
    return map(hash, zip(*(terms[start:] for start in range(size)), strict=False))
