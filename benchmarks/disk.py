"""How large a home is beside its text, after `maintain` and without backups, by file and by table.

    python benchmarks/disk.py git-sync context-evaluator             # folders of transcripts
    python benchmarks/disk.py --chat 20000 locomo10.json beam-100k.tar.gz

The text is what can be read back: messages, commands with their descriptions and errors, and notes.
"""

import argparse
import json
import os
from collections import Counter
from contextlib import closing
from pathlib import Path

import apsw
from common import conversation, lorebook, messages, reuse_vectors, scratch_user

TEXT = "SELECT sum(octet_length(concat(text, description, error))), count(*) FROM items"


def tables(database: Path) -> Counter[str]:
    with closing(apsw.Connection(str(database))) as connection:
        sizes = Counter(dict(connection.execute("SELECT name, pgsize FROM dbstat WHERE aggregate = TRUE")))
    return sizes + Counter({"free pages": database.stat().st_size - sizes.total()})


def part_of(file: Path) -> str:
    """Databases and their journals are listed one by one, and the other files by kind."""
    if ".db" in file.name:
        return file.name
    return {".vectors": "vectors", ".md": "Markdown"}.get(file.suffix) or (
        "keywords" if file.parent.name == "keywords" else "other files"
    )


def report(home: Path) -> None:
    parts = Counter[str]()
    for file in home.rglob("*"):
        if file.is_file() and not file.is_relative_to(home / "backups"):
            parts[part_of(file)] += file.stat().st_size
    with closing(apsw.Connection(str(next(home.rglob("state.db"))))) as state:
        text, count = state.execute(TEXT).get

    def show(name: str, size: int) -> None:
        if size >= text / 50:
            print(f"{name:32}{size / 1e6:8.2f} MB {size / text:6.2f}x {size / count:6.0f} bytes an item")

    show(f"the text of {count:,} items", text)
    show("the home", parts.total())
    for name, size in parts.most_common():
        show(f"  {name}", size)
        for table, size in tables(next(home.rglob(name))).most_common() if name.endswith(".db") else ():
            show(f"    {table}", size)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("paths", nargs="+", type=lambda path: Path(path).resolve())
parser.add_argument("--chat", type=int, help="generate this many messages from the data sets")
options = parser.parse_args()
with scratch_user() as user:
    os.environ["LOREBOOK_WORKER"] = "off"
    if options.chat:
        rows = messages(conversation(options.paths)[0], options.chat, "chat")
        (user / "chat.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        options.paths = [user / "chat.jsonl"]
    # After the environment is set, which the model's client reads once.
    from lorebook import Lorebook

    # A worker keeps the home open like this, and SQLite deletes its journals only when nobody does.
    with Lorebook.open() as book:
        book.status()
        lorebook("import", *map(str, options.paths))
        reuse_vectors()
        lorebook("maintain")
        report(book.home)
