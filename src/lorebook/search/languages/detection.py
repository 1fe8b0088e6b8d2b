"""Which language a text is in, as far as its script, its small words and its letters say."""

import re
from collections.abc import Sequence

from lorebook.search import english
from lorebook.search.languages.small_words import ALSO_ENGLISH, DAYS, LETTERS, SIGNS

_SURE_SIGNS = frozenset[str]().union(*SIGNS.values()).difference(ALSO_ENGLISH.split())
_SURE_SIGNS |= {word.title() for word in _SURE_SIGNS}
_ENGLISH = frozenset(english.STOP_WORDS.split())
_LETTER = f"[{''.join(LETTERS.values())}]"
_NOT_LATIN = "[\u0370-\u1cff\u3041-\u9fff\uac00-\ud7af]"
# The first that a text has decides, since Japanese and Korean also use Chinese characters.
_SCRIPTS = {
    "korean": "[\uac00-\ud7af]",
    "japanese": "[\u3041-\u30ff]",
    "chinese": "[\u3400-\u9fff]",
    "russian": "[\u0400-\u04ff]",
    "another": "[\u0370-\u03ff]{3}|[\u0530-\u1cff]",
}


def latin_language(text: str, words: Sequence[str]) -> str | None:
    """The language of a text's `words` in the Latin script, or None for English. It is asked of every passage.

    It takes two signs, since almost any one small word is also a name or an abbreviation, as "ci" and "mit" are.
    """
    letters = set() if text.isascii() else set(re.findall(_LETTER, text))
    if not letters and _SURE_SIGNS.isdisjoint(words):
        return None
    own = set(map(str.lower, words))
    # French "yesterday" is German "here".
    sure = own if own == {"hier"} else DAYS

    def signs(language: str) -> int:
        found = own & SIGNS[language]
        return len(found) + len(found & sure) + (not letters.isdisjoint(LETTERS.get(language, "")))

    language = max(SIGNS, key=signs)
    return language if signs(language) > max(1, len(own & _ENGLISH)) else None


def is_in_another_script(text: str) -> bool:
    """Code and names are in Latin letters in every language, so a tenth of the characters is enough."""
    return not text.isascii() and 10 * len(re.findall(_NOT_LATIN, text)) > len(text)


def language_of(text: str) -> str | None:
    """None for English, also if it quotes a few words in another script."""
    words = re.findall(r"\w+", text)
    is_english = len(_ENGLISH.intersection(text.lower().split())) > 1
    if not text.isascii() and (not is_english or 4 * len(re.findall(_NOT_LATIN, text)) > len(text)):
        for language, letters in _SCRIPTS.items():
            if re.search(letters, text):
                return language
    return latin_language(text, words)
