"""Embedding on this machine, with any sentence model that has ONNX weights."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from lorebook.base.ids import derived_id
from lorebook.search.embedders import Choice, Embedder
from lorebook.search.onnx_model import Model, locate
from lorebook.search.vectors import Floats

_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"


class Local(Embedder):
    def __init__(self, folder: Path, weights: Path) -> None:
        self._model = Model(folder, weights, longest=256)
        self._uses_first_token = bool(self._model.settings(_POOLING).get("pooling_mode_cls_token"))
        prompts = self._model.settings(_PROMPTS).get("prompts") or {}
        self._query_prefix = prompts.get("query", "")
        self._passage_prefix = prompts.get("document") or prompts.get("passage", "")
        with weights.open("rb") as file:
            checksum = 0
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        self.space = derived_id(str(checksum), str(self._uses_first_token), self._passage_prefix)

    @property
    def is_quick(self) -> bool:
        return self._model.is_loaded

    def warm_up(self) -> None:
        if not self.is_quick:
            self.embed(["warm up"])

    def embed(self, texts: Sequence[str], *, query: bool = False, patient: bool = True) -> Floats:
        prefix = self._query_prefix if query else self._passage_prefix
        rows: dict[int, Floats] = {}
        for places, output, mask in self._model.run([prefix + text for text in texts]):
            if output.ndim == 3:
                output = output[:, 0] if self._uses_first_token else np.einsum("btd,bt->bd", output, mask.astype("f"))
            rows.update(zip(places, output, strict=True))
        return np.array([rows[place] for place in range(len(texts))], np.float32)


def create(choice: Choice, *, download: bool) -> Local:
    folder, weights = locate(choice.model, download=download, extras=(_POOLING, _PROMPTS))
    return _shared(folder, weights, weights.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _shared(folder: Path, weights: Path, modified: int) -> Local:
    """Every thread and every home in a process uses one loaded model."""
    return Local(folder, weights)
