"""What all embedding services have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from lorebook.base import http_client
from lorebook.base.errors import Declined, Unavailable
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean
from lorebook.search.embedders import Choice, Embedder
from lorebook.search.embedders.prefixes import prefixes_for
from lorebook.search.vectors import Floats


class Remote(Embedder):
    default_url: ClassVar[str]
    default_key: ClassVar[str | None] = None
    batch: ClassVar[int]
    url: str

    def __init__(self, choice: Choice) -> None:
        self.model = choice.model
        self.url, self._key = http_client.endpoint(choice.url, choice.key, self.default_url, self.default_key)
        self._prefixes = prefixes_for(choice)
        self.space = derived_id(choice.provider, self.model, self.url, *filter(None, [self._prefixes.passage]))

    @classmethod
    def create(cls, choice: Choice, *, download: bool) -> Self:
        return cls(choice)

    @abstractmethod
    def request(self, texts: Sequence[str], query: bool) -> tuple[str, object]:
        """The path and the body that ask for some texts' vectors."""

    @abstractmethod
    def vectors(self, answer: Any) -> list[list[float]]:
        """The vectors in an answer, in the order of the texts."""

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def embed(self, texts: Sequence[str], *, query: bool = False, patient: bool = True) -> Floats:
        # Stored text is redacted already, but a query is not. No service takes an empty text.
        texts = [clean(text) or "." for text in texts]
        try:
            batches = (texts[start : start + self.batch] for start in range(0, len(texts), self.batch))
            rows = [row for batch in batches for row in self._fetch(batch, query, patient and not query)]
            vectors = np.array(rows, np.float32)
            has_shape = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.shape[1] >= 4
            if not (has_shape and np.isfinite(vectors).all()):
                raise ValueError
        except (LookupError, TypeError, ValueError):
            raise Unavailable(f"{self.url} did not return a vector for each text. Check the model's name.") from None
        return vectors

    def _fetch(self, texts: list[str], query: bool, patient: bool) -> list[list[float]]:
        headers = self.headers(http_client.read_key(self._key)) if self._key else {}
        prefix = self._prefixes.query if query else self._prefixes.passage
        path, body = self.request([prefix + text for text in texts], query)
        # Whoever is waiting for a search has keywords to fall back on.
        timeout, attempts = (120, 5) if patient else (10, 1)
        try:
            return self.vectors(http_client.post(self.url + path, body, headers, timeout=timeout, attempts=attempts))
        except Declined:
            # One text that the service will not take must not hold up the rest: find it, and shorten it.
            if (half := len(texts) // 2) > 0:
                return self._fetch(texts[:half], query, patient) + self._fetch(texts[half:], query, patient)
            if query or texts == ["."]:
                raise
            return self._fetch([texts[0][: len(texts[0]) // 2] if len(texts[0]) > 100 else "."], query, patient)
