"""Ollama's embeddings."""

from collections.abc import Sequence
from typing import Any

from lorebook.search.embedders.remote import Remote


class Ollama(Remote):
    default_url = "http://127.0.0.1:11434"
    # There is no stated limit. This many are done well within the time-out, also without a GPU.
    batch = 32

    def request(self, texts: Sequence[str], query: bool) -> tuple[str, object]:
        return "/api/embed", {"model": self.model, "input": texts, "truncate": True}

    def vectors(self, answer: Any) -> list[list[float]]:
        return list(answer["embeddings"])


create = Ollama.create
