"""How often recall before a prompt speaks up: for a chat's own questions, another chat's, and routine prompts.

python benchmarks/recall.py locomo10.json beam-100k.tar.gz [--embedder off]
"""

import argparse
import random
from functools import partial
from pathlib import Path
from statistics import fmean

from lorebook.base.settings import SETTINGS
from lorebook.doors.bench.datasets import load
from lorebook.doors.bench.run import home_of
from lorebook.search.prompt_recall import recall

ROUTINE = Path(__file__).parent.parent / "tests" / "samples" / "recall" / "routine.txt"


def measure(path: Path, embedder: str, cold: bool) -> dict[str, float]:
    chats = load(path)[1]
    outcomes: dict[str, list[bool]] = {"true evidence": [], "own question": [], "other chat": [], "routine": []}
    for chat in chats:
        foreign = [question.text for other in chats if other is not chat for question in other.questions]
        prompts = {
            "other chat": random.Random(0).sample(foreign, min(100, len(foreign))),
            "routine": ROUTINE.read_text().splitlines(),
        }
        with home_of(chat, {"embedder": embedder}) as book:
            ask = partial(recall, book._core().index, book.config, book.view, session="new", cold=cold)
            for question in chat.questions:
                hits = ask(question.text)
                outcomes["own question"].append(bool(hits))
                outcomes["true evidence"].append(
                    any(book.get(part.id).ref in question.evidence for hit in hits for part in hit.snippets)
                )
            for kind, texts in prompts.items():
                outcomes[kind] += map(bool, map(ask, texts))
    return {kind: round(fmean(values), 3) for kind, values in outcomes.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--embedder", default=SETTINGS["embedder"].default)
    parser.add_argument("--cold", action="store_true", help="as a hook does with no worker")
    options = parser.parse_args()
    for path in options.data:
        print(path.name, measure(path, options.embedder, options.cold))
