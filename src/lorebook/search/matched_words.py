"""Finding the words of a text that a query matches, so that a reader can be shown them."""

import re
from functools import cache

from lorebook.search.analysis import analyse, content_terms

_WORD = re.compile(r"[^\W_\u3040-\u9fff\uac00-\ud7af]+|[\u3040-\u9fff\uac00-\ud7af]")


def matched_words(text: str, query: str, *, typing: bool = False) -> list[re.Match[str]]:
    """While someone is `typing`, a word also matches if it begins with the query's last word."""
    terms, last = content_terms(query), "".join(query.casefold().split()[-1:]) if typing else ""

    @cache
    def is_match(word: str) -> bool:
        return not terms.isdisjoint(analyse(word)) or (len(last) > 1 and word.casefold().startswith(last))

    return [word for word in _WORD.finditer(text) if is_match(word[0])] if terms else []
