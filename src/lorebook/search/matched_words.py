"""Finding the words of a text that a query matches, so that a reader can be shown them."""

import re
from collections.abc import Iterator

from lorebook.search.analysis import analyse, content_terms

_WORD = re.compile(r"[^\W_\u3040-\u9fff\uac00-\ud7af]+|[\u3040-\u9fff\uac00-\ud7af]")


def matched_words(text: str, query: str, *, typing: bool = False) -> Iterator[re.Match[str]]:
    """While someone is `typing`, a word also matches if it begins with the query's last word."""
    terms, last = content_terms(query), "".join(query.casefold().split()[-1:]) if typing else ""
    for word in _WORD.finditer(text) if terms else ():
        if not terms.isdisjoint(analyse(word[0])) or (len(last) > 1 and word[0].casefold().startswith(last)):
            yield word
