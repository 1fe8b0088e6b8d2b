"""A query's terms where it, or what is searched, is not in English."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from lorebook.search.analysis import ANY_LANGUAGE, WORD, analyse, language_term, stem_in
from lorebook.search.languages.small_words import BY_LANGUAGE, CHARACTERS, IN_OTHER_SCRIPTS

IsKnown = Callable[[str], bool]
"""Whether any passage has a term."""

_SMALL_CHARACTERS = f"[{CHARACTERS}\u3041-\u309f]+"
_PAIR = "[\u0e01-\u0eff\u3040-\u9fff\uac00-\ud7af]{2}"


def is_small(term: str, language: str | None) -> bool:
    return language is not None and (term in _small_terms(language) or bool(re.fullmatch(_SMALL_CHARACTERS, term)))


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
    return frozenset(analyse(" ".join(BY_LANGUAGE.get(language, [IN_OTHER_SCRIPTS]))))
