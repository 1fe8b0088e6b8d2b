"""Whether `context` brings the code that a task will change, and nothing for a task about some other project.

python benchmarks/context.py benchmarks/click-tasks.jsonl click-8.1.8 [--embedder off]
"""

import argparse
from pathlib import Path

from lorebook.base.jsonl import JsonLines
from lorebook.base.settings import SETTINGS
from lorebook.doors.bench.run import empty_home, index_fully

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("tasks", type=Path, help="each line has a text, and the paths that it would change")
parser.add_argument("repository", type=Path)
parser.add_argument("--embedder", default=SETTINGS["embedder"].default)
options = parser.parse_args()

with empty_home({"embedder": options.embedder}) as book:
    book.add_source(options.repository.resolve())
    index_fully(book)
    right, empty, unrelated = [], [], []
    for task in JsonLines(options.tasks):
        cited = [citation.path for citation in book.context(task["text"]).citations]
        is_right = not set(task["paths"]).isdisjoint(cited) if task["paths"] else not cited
        print("ok  " if is_right else "MISS", task["text"], cited)
        (right if task["paths"] else unrelated).append(is_right)
        empty += [task] if task["paths"] and not cited else []
print(f"Of {len(right)} tasks, {sum(right)} got a file that they would change, and {len(empty)} got no citation.")
print(f"Of {len(unrelated)} unrelated tasks, {sum(unrelated)} got no citation.")
