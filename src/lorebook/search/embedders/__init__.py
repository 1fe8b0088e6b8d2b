"""Embedders, behind one seam. A setting of `PROVIDER:MODEL` picks the module of that name."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from lorebook.model.errors import InvalidInput

if TYPE_CHECKING:
    from lorebook.config import Config
    from lorebook.search.vectors import Floats

PROVIDERS = ("local",)


class Embedder(Protocol):
    @property
    def space(self) -> str:
        """Equal for two embedders only if their vectors can be compared. It names a file."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        """One row for each text. Failures are raised as `Unavailable`."""


def open_embedder(config: Config, *, download: bool) -> Embedder | None:
    """The configured embedder, or None if it is off. `Unavailable` says why it cannot be had."""
    provider, _, model = config["embedder"].partition(":")
    if provider == "off":
        return None
    if provider not in PROVIDERS or not model:
        raise InvalidInput(
            f"The embedder setting is {config['embedder']!r}. Set it to off, or to PROVIDER:MODEL with one of: "
            f"{', '.join(PROVIDERS)}."
        )
    embedder: Embedder = import_module(f"{__name__}.{provider}").create(model, config, download=download)
    return embedder
