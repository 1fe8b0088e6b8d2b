"""The weight of each signal in `signals.py`. `benchmarks/fit.py` refits the first two sets."""

HYBRID = {
    "words": 0.55,
    "context": 2.43,
    "session": 1.94,
    "pairs": 1.19,
    "speaker": 0.7,
    "first_person": 1.04,
    "date": 3.76,
    "opening": 1.02,
    "length": -0.9,
    "meaning": 2.05,
    "context_meaning": 3.35,
}

KEYWORD = {
    "words": 1.05,
    "context": 3.15,
    "session": 2.2,
    "pairs": 1.16,
    "speaker": 0.96,
    "first_person": 0.85,
    "date": 3.81,
    "opening": 0.68,
    "length": -0.94,
}

EXACT = 20.0
"""Not fitted. It outweighs the rest together, so that nothing buries an exact match."""

RERANKED = 0.2
"""For the cross-encoder's logit, in a deep search."""
