"""Embedders, behind one seam. A setting of `PROVIDER:MODEL` picks the module of that name."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Protocol


if TYPE_CHECKING:
    from lorebook.config import Config
    from lorebook.search.vectors import Floats


class Embedder(Protocol):
    @property
    def space(self) -> str:
        """Equal for two embedders only if their vectors can be compared. It names a file."""

    @property
    def is_quick(self) -> bool:
        """Whether a query takes only milliseconds now: the model is on this machine, and is loaded."""

    def warm_up(self) -> None:
        """Do now whatever would make the first query slow."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        """One row for each text. Failures are raised as `Unavailable`."""


def open_embedder(config: Config, *, download: bool) -> Embedder | None:
    """The configured embedder, or None if it is off. `Unavailable` says why it cannot be had."""
    provider, _, model = config["embedder"].partition(":")
    if provider == "off":
        return None
    embedder: Embedder = import_module(f"{__name__}.{provider}").create(model, config, download=download)
    return embedder
