"""Putting any model's cosines on the scale of the default model, for which the weights and thresholds were chosen.

Models differ widely: with one, unrelated texts have a cosine near 0, and with another above 0.7. So each model is
measured once, on a few made-up questions and answers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebook.search.embedders import Embedder

_PAIRS = {
    "Why does the login test fail at night?": "The test compares the token's expiry with local time, and not UTC.",
    "How do we deploy to staging?": "Run the release script with the staging flag once the image is built.",
    "Which database did we choose?": "We went with PostgreSQL, because the reports need window functions.",
    "What made the page load slowly?": "Each row fetched its author separately, so the page ran 300 queries.",
    "Where are the logs kept?": "Logs are written to the shared volume, and rotated every seven days.",
    "Did we fix the memory leak?": "The leak came from listeners that were never removed. It is fixed now.",
    "When is my dentist appointment?": "I have to see the dentist on Thursday at half past nine.",
    "What does my sister like to cook?": "My sister makes a lentil soup with lemon almost every week.",
    "Where did we go on holiday?": "We spent two weeks of the summer walking along the coast of Portugal.",
    "How is the garden doing?": "The tomatoes are ripening, but slugs have eaten most of the lettuce.",
    "Which book did she recommend?": "She said that I should read the novel about the lighthouse keeper.",
    "How much is the rent now?": "The landlord raised the rent by eighty euros from January.",
}
_TRANSLATED = (
    "为什么登录测试在夜里会失败？",
    "Как мы выкатываем на тестовый сервер?",
    "どのデータベースを選びましたか？",
    "Warum lud die Seite so langsam?",
    "로그는 어디에 보관되나요?",
    "¿Arreglamos la fuga de memoria?",
)
"""The first questions again."""
_UNRELATED, _RELATED = 0.046, 0.486
"""What the default model gives."""
_CAUTION = 0.88
"""Texts of one project are closer than these, and more so for the other models that were tried than for the default."""
_LEAST_GAP = 0.02
_MOST_STRETCH = 2.0


class Calibration(NamedTuple):
    """The default is that of the default model."""

    offset: float = 0.0
    scale: float = 1.0
    is_multilingual: bool = False

    def __call__(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.minimum(cosines * self.scale + self.offset, 1, dtype=np.float32)


def measure(embedder: Embedder) -> Calibration:
    if embedder.is_the_default:
        return Calibration()
    questions = embedder.embed([*_PAIRS, *_TRANSLATED], query=True, patient=False)
    answers = embedder.embed(list(_PAIRS.values()), patient=False)
    lengths = np.outer(np.linalg.norm(questions, axis=1), np.linalg.norm(answers, axis=1))
    english, translated = np.split(questions @ answers.T / np.maximum(lengths, 1e-9), [len(_PAIRS)])
    unrelated, related = _means(english)
    if related - unrelated < _LEAST_GAP:
        return Calibration(is_multilingual=True)  # These texts tell nothing about it, so it is taken as it is.
    # A model that finds these answers hard must not have its noise stretched without limit.
    scale = _CAUTION * min((_RELATED - _UNRELATED) / (related - unrelated), _MOST_STRETCH / (1 - unrelated))
    apart, together = _means(translated)
    return Calibration(_UNRELATED - unrelated * scale, scale, together - apart > (related - unrelated) / 3)


def _means(cosines: NDArray[np.float32]) -> tuple[float, float]:
    """Of the questions with the other answers, and with their own."""
    own = np.eye(*cosines.shape, dtype=np.bool)
    return float(cosines[~own].mean()), float(cosines[own].mean())
