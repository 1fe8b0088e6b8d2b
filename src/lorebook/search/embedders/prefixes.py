"""The words that some models were trained to find before a query and before a passage."""

import re
from typing import NamedTuple

from lorebook.search.embedders import Choice


class Prefixes(NamedTuple):
    query: str = ""
    passage: str = ""


_INSTRUCTED = Prefixes("Instruct: Given a question, retrieve the passages that answer it\nQuery: ")
_BY_NAME = {
    r"e5.*instruct|e5-mistral|qwen3-embedding": _INSTRUCTED,
    r"(?<![a-z0-9])e5(?![a-z0-9])": Prefixes("query: ", "passage: "),
    r"nomic-embed-text|modernbert-embed": Prefixes("search_query: ", "search_document: "),
    r"embeddinggemma": Prefixes("task: search result | query: ", "title: none | text: "),
    r"arctic-embed(?:2|-[a-z]+-v2)": Prefixes("query: "),
    r"bge-(?:small|base|large)(?!-zh)|mxbai-embed-large|arctic-embed": Prefixes(
        "Represent this sentence for searching relevant passages: "
    ),
}


def prefixes_for(choice: Choice, stated: Prefixes | None = None) -> Prefixes:
    """Those in the settings, or else those that the model's own files have `stated`, or else those for its name."""
    name = choice.model.lower().rstrip("/").rpartition("/")[2]
    known = next((prefixes for pattern, prefixes in _BY_NAME.items() if re.search(pattern, name)), Prefixes())
    usual = stated if stated and any(stated) else known
    query, passage = choice.query_prefix, choice.passage_prefix
    return Prefixes(usual.query if query is None else query, usual.passage if passage is None else passage)
