"""The one analyser: it turns both stored text and queries into terms, so the two cannot disagree."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar
from zlib import crc32

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from lorebook.search.english import IRREGULAR, STOP_WORDS

_LONGEST_TERM = 80

# Chinese, Japanese and Korean, which put no spaces, or too few, between words.
_CJK = "\u1100-\u11ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
# Thai, Lao, Myanmar and Khmer have the same need.
_UNSPACED = f"{_CJK}\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# The vowel signs of Indic scripts are not letters to `re`, but they are parts of words.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:(?:[-./\\@']|_+|::){_LETTER}+)*)")
_PLAIN_WORD = re.compile(r"[*(\"']*([A-Za-z][a-z]{0,40})[*)\"'.,:;!?]*")
_JOINT = re.compile(r"[-./\\@_:]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})

_stem = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build().analyze


T = TypeVar("T")


def analyse(text: str) -> list[str]:
    """The terms of a text, in order. An identifier gives its parts, and then itself whole."""
    return spaced_terms(text).split()


def content_terms(text: str) -> set[str]:
    return set(analyse(text)) - STOP_TERMS


def spaced_terms(text: str) -> str:
    return " ".join(map(_terms_of.__getitem__, text.split()))


def encode(text: str) -> bytes:
    """Pack a text's terms as little-endian `code`s of four bytes, which the ranking can count quickly."""
    return b"".join(map(_codes_of.__getitem__, text.split()))


def code(term: str) -> int:
    """A hash of a term. It is odd for a stop word."""
    return crc32(term.encode()) & ~1 | (term in STOP_TERMS)


class _RunCache(dict[str, T]):
    """A result for each run of characters between spaces. Most runs recur, so most are only looked up."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, run: str) -> T:
        result = self._compute(run)
        if len(self) > 200_000:
            self.clear()
        if len(run) <= _LONGEST_TERM:
            self[run] = result
        return result


_terms_of = _RunCache(lambda run: " ".join(_analyse_run(run)))
_codes_of = _RunCache(lambda run: b"".join(code(term).to_bytes(4, "little") for term in _terms_of[run].split()))


def _analyse_run(run: str) -> list[str]:
    if word := _PLAIN_WORD.fullmatch(run):
        return _stem(IRREGULAR.get(lower := word[1].lower(), lower))
    if not run.isascii():
        run = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", run))).replace("’", "'")
    terms = []
    for unspaced, word in _TOKEN.findall(run):
        terms += _pairs(unspaced) if unspaced else _terms_of_word[word]
    return [term for term in terms if len(term) <= _LONGEST_TERM]


def _pairs(characters: str) -> list[str]:
    """Overlapping pairs find words of two characters or more; the single characters find the rest."""
    return [term for at, single in enumerate(characters) for term in dict.fromkeys((single, characters[at : at + 2]))]


def _word(word: str) -> list[str]:
    pieces = _JOINT.split(word)
    parts = [part for piece in pieces for part in _HUMP.split(piece)]
    terms = list(map(_term_of_part.__getitem__, parts))
    if len(parts) > 1:
        # A path or a dotted name is also found by each name in it, and by its file name.
        names = [*re.split(r"[/\\]", word), *re.split(r"[./\\@:]+", word), *pieces, word]
        terms += dict.fromkeys(_term_of_name[name] for name in names if name not in parts)
    return terms


def _whole(name: str) -> str:
    # `GitHub` has to meet `github`, which is one word and is stemmed.
    return _stem(_folded(name))[0] if name.isalnum() else _folded(name).removesuffix("'s")


def _folded(word: str) -> str:
    return word.lower() if word.isascii() else word.casefold().translate(_PLAIN_LETTERS)


# In code most runs are new, but the names in them are not.
_terms_of_word = _RunCache(_word)
_term_of_part = _RunCache(lambda part: _stem(IRREGULAR.get(folded := _folded(part), folded))[0])
_term_of_name = _RunCache(_whole)

STOP_TERMS = frozenset(analyse(STOP_WORDS))
