"""The one analyser: it turns both stored text and queries into terms, so the two cannot disagree."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeVar
from zlib import crc32

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from lorebook.search.english import IRREGULAR, STOP_WORDS
from lorebook.search.languages.detection import is_in_another_script, latin_language
from lorebook.search.languages.small_words import BY_LANGUAGE

_LONGEST_TERM = 80

# Chinese, Japanese and Korean, which put no spaces, or too few, between words.
_CJK = "\u1100-\u11ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
# Thai, Lao, Myanmar and Khmer have the same need.
_UNSPACED = f"{_CJK}\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# The vowel signs of Indic scripts are not letters to `re`, but they are parts of words.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:(?:[-./\\@']|_+|::){_LETTER}+)*)")
_PLAIN_WORD = re.compile(r"[*(\"']*([A-Za-z][a-z]{0,40})[*)\"'.,:;!?]*")
WORD = r"[^\W\d_]{3,40}"
_JOINT = re.compile(r"[-./\\@_:]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "أ": "ا", "إ": "ا", "آ": "ا"}
)

# Hebrew and Arabic vowel marks, the Arabic stroke that only stretches a word, and marks of stress.
_VOWEL_MARK = "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]"
# Each of these scripts has one stemmer, so a word in it needs no context.
_BY_SCRIPT = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0620", "\u06ff", "arabic"),
    ("\u0b80", "\u0bff", "tamil"),
)
_FLEETING_VOWEL = r"(?<=\w[^аеиоуыэюя])[ое](?=[кц]$)"
"""Snowball leaves the vowel that a Russian noun gains where it has no ending, as in "ошибок"."""
ANY_LANGUAGE = "language:"
"""A passage has this term if it is in a language other than English."""


@cache
def _stemmer(language: str) -> Callable[[str], list[str]]:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build().analyze


_stem = _stemmer("english")


T = TypeVar("T")


def analyse(text: str) -> list[str]:
    """The terms of a text, in order. An identifier gives its parts, and then itself whole."""
    return " ".join(map(_terms_of.__getitem__, text.split())).split()


def content_terms(text: str) -> set[str]:
    return set(analyse(text)) - STOP_TERMS


def spaced_terms(text: str) -> str:
    """The terms under which a passage is indexed."""
    runs = text.split()
    return " ".join([*map(_terms_of.__getitem__, runs), *_stems(text, runs)])


def encode(text: str) -> bytes:
    """Pack those terms as little-endian `code`s of four bytes, which the ranking can count quickly."""
    runs = text.split()
    return b"".join([*map(_codes_of.__getitem__, runs), *map(_packed, _stems(text, runs))])


def language_term(language: str) -> str:
    return ANY_LANGUAGE + language


@lru_cache(maxsize=100_000)
def stem_in(language: str, word: str) -> str:
    """A word's stem, marked with its language so that it meets no word of another. A small word has none."""
    lower = (
        unicodedata.normalize("NFC", word).replace("İ", "i").replace("I", "ı" if language == "turkish" else "i").lower()
    )
    if lower in BY_LANGUAGE[language] or lower[0] > "\u024f":
        return ""
    return f"{language[:3]}:{_folded(_stemmer(language)(lower)[0])}"


def _stems(text: str, runs: list[str]) -> list[str]:
    """The Latin script does not say which stemmer a word needs, so a text's stems follow its usual terms."""
    if (language := latin_language(text, runs)) is None:
        return [ANY_LANGUAGE] * is_in_another_script(text)
    stems = (stem_in(language, word) for word in re.findall(WORD, unicodedata.normalize("NFC", text)))
    return [*filter(None, stems), ANY_LANGUAGE, language_term(language)]


def _packed(term: str) -> bytes:
    return code(term).to_bytes(4, "little")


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
_codes_of = _RunCache(lambda run: b"".join(map(_packed, _terms_of[run].split())))


def _analyse_run(run: str) -> list[str]:
    if word := _PLAIN_WORD.fullmatch(run):
        return _stem(IRREGULAR.get(lower := word[1].lower(), lower))
    if not run.isascii():
        run = re.sub(_VOWEL_MARK, "", unicodedata.normalize("NFKC", run)).replace("’", "'")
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
    return _stemmed(name) if name.isalnum() else _folded(name).removesuffix("'s")


def _stemmed(word: str) -> str:
    language = next((name for first, last, name in _BY_SCRIPT if first <= word[0] <= last), None)
    if language is None:
        return _stem(_folded(word))[0]
    # A stemmer needs the accents, which go afterwards.
    stem = _stemmer(language)(word.lower().replace("ё", "е"))[0]
    return _folded(re.sub(_FLEETING_VOWEL, "", stem) or word)


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", plain).translate(_PLAIN_LETTERS)


# In code most runs are new, but the names in them are not.
_terms_of_word = _RunCache(_word)
_term_of_part = _RunCache(lambda part: _stemmed(IRREGULAR.get(part.lower(), part)))
_term_of_name = _RunCache(_whole)

STOP_TERMS = frozenset(analyse(STOP_WORDS))
