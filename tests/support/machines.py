"""Several machines, each a home of its own, that sync through a folder."""

import zstandard

from lorebook import Lorebook


def machine(root, name, url=None, **remote):
    (root / name).mkdir()
    (root / name / "config.toml").write_text('embedder = "off"\n')
    book = Lorebook.open(root / name)
    book.add_remote("origin", url or root / "remote", **{"passphrase": None} | remote)
    return book


def sync(*books):
    for book in books:
        assert book.sync()[0].failures == []


def file_of(book, name="MEMORY.md"):
    return book.personas.path("default") / name


def on_remote(folder):
    return "".join(zstandard.decompress(file.read_bytes()).decode() for file in folder.glob("batches/*"))
