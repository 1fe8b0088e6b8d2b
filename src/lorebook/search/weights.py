"""The weight of each signal in `signals.py`. `benchmarks/fit.py` refits the first two sets."""

HYBRID = {
    "words": 0.55,
    "context": 2.4,
    "session": 1.95,
    "pairs": 1.26,
    "speaker": 0.76,
    "first_person": 1.09,
    "date": 3.85,
    "opening": 1.0,
    "length": -0.8,
    "meaning": 1.97,
    "context_meaning": 3.36,
}

KEYWORD = {
    "words": 1.05,
    "context": 3.16,
    "session": 2.27,
    "pairs": 1.15,
    "speaker": 0.99,
    "first_person": 0.92,
    "date": 3.33,
    "opening": 0.64,
    "length": -0.87,
}

EXACT = 20.0
"""Not fitted. It outweighs the rest together, so that nothing buries an exact match."""

RERANKED = 0.2
"""For the cross-encoder's logit, in a deep search."""
