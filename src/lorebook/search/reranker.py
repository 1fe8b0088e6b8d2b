"""Deep search: a cross-encoder reads the query beside each of the best candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from lorebook.search import weights
from lorebook.search.onnx_model import Model, locate
from lorebook.search.ranking import Ranked

CANDIDATES = 30


def rerank(model: str, query: str, ranked: Sequence[Ranked], texts: Mapping[int, str]) -> list[Ranked]:
    """Add the model's score to the first-stage scores, which know about context, speakers and dates."""
    scores = logits(model, query, [texts[hit.passage] for hit in ranked])
    adjusted = [
        replace(hit, score=round(hit.score + part, 4), signals=hit.signals | {"reranked": part})
        for hit, part in zip(ranked, (round(weights.RERANKED * logit, 4) for logit in scores), strict=True)
    ]
    return sorted(adjusted, key=lambda hit: -hit.score)


def logits(model: str, query: str, texts: Sequence[str]) -> list[float]:
    found: dict[int, float] = {}
    for places, output, _ in _loaded(*locate(model, download=True)).run([(query, text) for text in texts]):
        # With two classes, the last is "relevant".
        found.update(zip(places, output.reshape(len(places), -1)[:, -1].tolist(), strict=True))
    return [found[place] for place in range(len(texts))]


@lru_cache(maxsize=1)
def _loaded(folder: Path, weights: Path) -> Model:
    return Model(folder, weights, longest=320)
