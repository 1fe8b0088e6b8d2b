"""Embedding on this machine, with any sentence model that has ONNX weights."""

import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lorebook.base.ids import derived_id
from lorebook.base.settings import DEFAULT_EMBEDDER
from lorebook.search.embedders import Choice, Embedder
from lorebook.search.embedders.prefixes import Prefixes, prefixes_for
from lorebook.search.onnx_model import MOST_THREADS, Model, locate
from lorebook.search.vectors import Floats

_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"


class Local(Embedder):
    most_threads = MOST_THREADS
    """For the whole process, since it shares one model."""

    def __init__(self, choice: Choice, folder: Path, weights: Path) -> None:
        self._model = Model(folder, weights, longest=256, most_threads=self.most_threads)
        self._pooling = _pooling_in(self._model.settings(_POOLING))
        prompts = self._model.settings(_PROMPTS).get("prompts") or {}
        stated = Prefixes(prompts.get("query", ""), prompts.get("document") or prompts.get("passage", ""))
        self._query_prefix, self._passage_prefix = prefixes_for(choice, stated)
        self.is_the_default = choice == Choice(DEFAULT_EMBEDDER)
        with weights.open("rb") as file:
            checksum = 0
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        self.space = derived_id(str(checksum), self._pooling, self._passage_prefix)

    @property
    def is_quick(self) -> bool:
        return self._model.is_quick

    def warm_up(self) -> None:
        if not self.is_quick:
            self.embed(["warm up"])

    def embed(self, texts: Sequence[str], *, query: bool = False, patient: bool = True) -> Floats:
        prefix = self._query_prefix if query else self._passage_prefix
        rows: dict[int, Floats] = {}
        for places, output, mask in self._model.run([prefix + text for text in texts]):
            if output.ndim == 3:
                output = _pooled(output, mask, self._pooling)
            rows.update(zip(places, output, strict=True))
        return np.array([rows[place] for place in range(len(texts))], np.float32)


def _pooling_in(settings: Mapping[str, object]) -> str:
    """sentence-transformers names the mode since 5.4, and had a flag for each before."""
    flags = {"pooling_mode_cls_token": "cls", "pooling_mode_lasttoken": "lasttoken", "pooling_mode_max_tokens": "max"}
    named = settings.get("pooling_mode") or next((mode for flag, mode in flags.items() if settings.get(flag)), "mean")
    return str(named[0] if isinstance(named, list) else named)


def _pooled(tokens: Floats, mask: NDArray[np.int64], pooling: str) -> Floats:
    """One vector for each text. Padding comes after a text's tokens."""
    if pooling in ("cls", "lasttoken"):
        return np.asarray(tokens[np.arange(len(tokens)), 0 if pooling == "cls" else mask.sum(axis=1) - 1])
    if pooling == "max":
        return np.asarray(np.where(mask[..., None] > 0, tokens, -np.inf).max(axis=1))
    return np.asarray(np.einsum("btd,bt->bd", tokens, mask.astype("f")))


def create(choice: Choice, *, download: bool) -> Local:
    folder, weights = locate(choice.model, download=download, extras=(_POOLING, _PROMPTS))
    return _shared(choice, folder, weights, weights.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _shared(choice: Choice, folder: Path, weights: Path, modified: int) -> Local:
    """Every thread and every home in a process uses one loaded model."""
    return Local(choice, folder, weights)
