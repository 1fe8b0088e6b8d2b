"""The Gemini API's embeddings."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from lorebook.search.embedders.remote import Remote


class Google(Remote):
    default_url = "https://generativelanguage.googleapis.com/v1beta"
    default_key = "env:GEMINI_API_KEY"
    batch = 100  # The service's own limit.

    def request(self, texts: Sequence[str], query: bool) -> tuple[str, object]:
        model = f"models/{self.model.removeprefix('models/')}"
        prefix, task = "", {"taskType": "RETRIEVAL_QUERY" if query else "RETRIEVAL_DOCUMENT"}
        if model.startswith("models/gemini-embedding-2"):
            # It ignores that field, and was trained to find the task in the text.
            prefix, task = "task: search result | query: " if query else "title: none | text: ", {}
        requests = [{"model": model, **task, "content": {"parts": [{"text": prefix + text}]}} for text in texts]
        return f"/{quote(model)}:batchEmbedContents", {"requests": requests}

    def vectors(self, answer: Any) -> list[list[float]]:
        return [embedding["values"] for embedding in answer["embeddings"]]

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}


create = Google.create
