"""OpenAI's embeddings, and the many servers that answer in the same way."""

from collections.abc import Sequence
from typing import Any

from lorebook.search.embedders.remote import Remote


class OpenAI(Remote):
    default_url = "https://api.openai.com/v1"
    default_key = "env:OPENAI_API_KEY"
    # The limits are 2,048 texts and 300,000 tokens. This many passages of memory fit even at a token for each byte.
    # A source's passages can be longer, and a request that is declined is halved.
    batch = 90

    def request(self, texts: Sequence[str], query: bool) -> tuple[str, object]:
        return "/embeddings", {"model": self.model, "input": texts, "encoding_format": "float"}

    def vectors(self, answer: Any) -> list[list[float]]:
        return [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index", 0))]


create = OpenAI.create
