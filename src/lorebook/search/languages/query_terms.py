"""A query's terms where it, or what is searched, is not in English."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from lorebook.search.analysis import ANY_LANGUAGE, WORD, analyse, language_term, stem_in
from lorebook.search.languages.small_words import BY_LANGUAGE, CHARACTERS, IN_OTHER_SCRIPTS, PAIRS, ROUTINE

IsKnown = Callable[[str], bool]
"""Whether any passage has a term."""

_SMALL_CHARACTERS = f"[{CHARACTERS}\u3041-\u309f]"
_ENDING = "(?:[а-я]{0,3}|[aeou]{0,2}[nrstz]?|ung(?:en)?)"
_UNSPACED = ("chinese", "japanese", "korean")
_SENTENCE = "[\u3040-\u9fff]{9}|(?:[\uac00-\ud7af]+ ){3}"
_PAIR = "[\u0e01-\u0eff\u3040-\u9fff\uac00-\ud7af]{2}"


def small_among(terms: Iterable[str], text: str, language: str | None, *, is_asked: bool) -> set[str]:
    """Those of a text's terms that say nothing. In a look-up of a word or two, every character counts."""
    if language is None:
        return set()
    is_sentence = is_asked or bool(re.search(_SENTENCE, text))
    return {it for it in terms if it in _small_terms(language) or (is_sentence and re.fullmatch(_SMALL_CHARACTERS, it))}


def without_routine(text: str, language: str | None) -> str:
    if not (starts := "|".join(ROUTINE.get(language or "", "").split())):
        return text
    return re.sub(starts if language in _UNSPACED else rf"(?i)\b(?:{starts}){_ENDING}\b", " ", text)


def is_across_words(term: str, is_known: IsKnown) -> bool:
    """Without spaces, half of a query's pairs of characters lie across two words. Few of those are in any text."""
    return not term.isascii() and bool(re.fullmatch(_PAIR, term)) and not is_known(term)


def stems(text: str, terms: Sequence[str], is_known: IsKnown) -> dict[str, list[str]]:
    """For those of the `terms` that have any, their stems in the languages that the passages are in.

    A query is too short to tell its language by, so each of those languages is tried.
    """
    if not is_known(ANY_LANGUAGE):
        return {}
    languages = [language for language in BY_LANGUAGE if is_known(language_term(language))]
    words = {analyse(word)[-1]: word for word in re.findall(WORD, text) if analyse(word)}
    found = {term: [stem_in(it, words[term]) for it in languages] for term in terms if term in words}
    return {term: known for term, own in found.items() if (known := list(filter(is_known, filter(None, own))))}


@cache
def _small_terms(language: str) -> frozenset[str]:
    return frozenset(analyse(" ".join(BY_LANGUAGE.get(language, [IN_OTHER_SCRIPTS])))).union(PAIRS.split())
