"""The weight of each signal in `signals.py` and `snippets.py`. `benchmarks/fit*.py` refit them.

Chat is many short messages, each of which leans on its neighbours. An agent's turn is long, and has fields. So each
has its own weights, with the model and with keywords alone.
"""

CHAT = {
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

CHAT_IN_OTHER_LANGUAGES = CHAT | {
    "words": 2.0,
    "context": 1.0,
    "session": 0.6,
    "opening": 0.0,
    "meaning": 4.4,
    "context_meaning": 1.0,
}
"""Chosen by hand, on a small set. With fewer words in common, what a message says itself is the surer evidence."""

OF_WORDS = {"words", "context", "session", "pairs", "turn_words", "file_words", "command_words"}
OF_MEANING = {"meaning", "context_meaning", "turn_meaning", "mean_meaning"}

CHAT_KEYWORD = {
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

TURNS = {
    "words": 3.24,
    "turn_words": 2.57,
    "file_words": 1.69,
    "command_words": 1.06,
    "session": 0.9,
    "pairs": 1.27,
    "later": 2.55,
    "turn_meaning": 5.15,
    "mean_meaning": 2.91,
}

TURNS_KEYWORD = {
    "words": 4.57,
    "turn_words": 3.62,
    "file_words": 2.17,
    "command_words": 1.18,
    "session": 1.13,
    "pairs": 1.19,
    "later": 2.09,
}

DETAILS = 1.0
"""Not fitted. Of two occurrences of an error, it puts first the very one that was pasted."""

EXACT = 20.0
"""Not fitted. It outweighs the rest together, so that nothing buries an exact match."""

RERANKED = 0.2
"""For the cross-encoder's logit, in a deep search."""

SNIPPET = {
    "words": 1.78,
    "passage_words": 0.68,
    "meaning": 3.01,
    "opening": 2.68,
    "after_error": 5.11,
    "explains": 0.84,
    "substance": 0.81,
    "wanted_command": 2.98,
    "prompt": -1.15,
    "action": 0.28,
    "error": -1.63,
    "files": -0.84,
}

REMEDY = 3.0
"""Not fitted, since few questions ask for it. It is for the command that worked in place of one that failed."""
