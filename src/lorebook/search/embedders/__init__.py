"""The embedders' common interface. A setting of `PROVIDER:MODEL` picks the module of that name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from lorebook.base.settings import Config
    from lorebook.search.vectors import Floats


class Choice(NamedTuple):
    """The settings that pick an embedder."""

    embedder: str
    url: str | None = None
    key: str | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None

    @classmethod
    def of(cls, config: Config) -> Choice:
        return cls(
            config.embedder,
            config.embedder_url,
            config.embedder_key,
            config.embedder_query_prefix,
            config.embedder_passage_prefix,
        )

    @property
    def settings(self) -> dict[str, str | None]:
        names = "embedder", "embedder-url", "embedder-key", "embedder-query-prefix", "embedder-passage-prefix"
        return dict(zip(names, self, strict=True))

    @property
    def provider(self) -> str:
        return self.embedder.partition(":")[0]

    @property
    def model(self) -> str:
        return self.embedder.partition(":")[2]


class Embedder(ABC):
    space: str
    """The name of the vector file. Two embedders share it only if their vectors are comparable."""
    url: str | None = None
    """Where text is sent, if it leaves this process."""
    is_the_default = False
    """The weights and thresholds were chosen with that model, so its cosines need no calibration."""

    @property
    def is_quick(self) -> bool:
        """Whether a query takes only milliseconds now, and so can be embedded before a prompt."""
        return False

    def warm_up(self) -> None:  # noqa: B027 (a service has nothing to load)
        """Do now whatever would make the first query slow."""

    @abstractmethod
    def embed(self, texts: Sequence[str], *, query: bool = False, patient: bool = True) -> Floats:
        """One row for each text. Failures are raised as `Unavailable`; at once, unless the caller is `patient`."""


def open_embedder(choice: Choice, *, download: bool) -> Embedder | None:
    """Return the chosen embedder, or None if embedding is off. Raises `Unavailable` if it cannot be used."""
    if choice.provider == "off":
        return None
    embedder: Embedder = import_module(f"{__name__}.{choice.provider}").create(choice, download=download)
    return embedder
