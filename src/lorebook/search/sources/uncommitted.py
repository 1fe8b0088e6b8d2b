"""What a working tree has that its commit lacks. It can be found, but never verified."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from lorebook.base import limits, system
from lorebook.base.ids import derived_id
from lorebook.base.paths import decode
from lorebook.search.sources import files, git
from lorebook.search.sources.corpus import Chunk, chunks_of
from lorebook.search.sources.git import Repository
from lorebook.store.memory.project_keys import worktree_directory

_SETTINGS = (
    "core.untrackedCache=true",
    "status.showUntrackedFiles=all",
    "core.splitIndex=false",
    f"core.hooksPath={os.devnull}",
)


@contextmanager
def changed_paths(repository: Repository, folder: str) -> Iterator[Callable[[], list[str]]]:
    """Start `git status` in the background, and yield a function that returns the changed paths.

    Git takes half the time if it may write its cache to the index. The user's index is not ours, so it gets a copy.
    """
    copy = _copy_of_index(repository, folder)
    options = (part for setting in (*_SETTINGS, *_without_filters(repository.root, copy)) for part in ("-c", setting))
    status = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    process = git.start(repository.root, *options, *status, read_only=True, GIT_INDEX_FILE=copy, GIT_OPTIONAL_LOCKS="1")
    try:
        yield lambda: [line[3:] for line in decode(git.finish(process, check=False)).split("\0")[:-1]]
    finally:
        if process.returncode is None:
            git.finish(process, check=False)


def new_chunks(repository: Repository, head: str, changed: Sequence[str]) -> Iterator[Chunk]:
    """The passages that have a line which the commit lacks."""
    paths = [path for path in changed if not files.skipped_by_name(path)][: limits.UNCOMMITTED_FILES]
    for path, blob in zip(paths, repository.blobs([f"{head}:{path}" for path in paths]), strict=True):
        yield from _new_in(path, repository.working_copy(path) or b"", blob or b"")


@lru_cache(maxsize=limits.UNCOMMITTED_FILES)
def _new_in(path: str, now: bytes, committed: bytes) -> list[Chunk]:
    # If a file is committed encrypted or as a pointer, its plain copy on disk must not be shown.
    if files.skipped_by_content(path, now) or files.unreadable(committed):
        return []
    old, lines = set(files.lines_of(committed)), files.lines_of(now)
    chunks = chunks_of(path, files.text_of(now).lines)
    return [chunk for chunk in chunks if not old.issuperset(lines[chunk.start - 1 : chunk.end])]


@lru_cache(maxsize=16)
def _without_filters(root: str, index: str) -> list[str]:
    """Return settings that turn off Git's filters, which are programs; that of Git LFS writes to the repository.

    `index` is only part of the cache's key, so that the filters are looked up again when it changes.
    """
    names = Repository(root).ask("config", "--name-only", "--get-regexp", r"^filter\.").splitlines()
    filters = {name.rpartition(".")[0] for name in names}
    return [f"{name}.{setting}" for name in filters for setting in ("clean=", "process=", "required=false")]


def _copy_of_index(repository: Repository, folder: str) -> str:
    original, prefix = Path(worktree_directory(repository.root), "index"), f"index-{derived_id(repository.root)}"
    copy = Path(folder, prefix)
    with suppress(FileNotFoundError):  # There is none, or another search is replacing the copy too.
        status = original.stat()
        if not (copy := Path(folder, f"{prefix}-{status.st_ino}-{status.st_mtime_ns}")).exists():
            for old in Path(folder).glob(f"{prefix}-*"):
                system.remove(old)
            # Git goes by the index's own time to tell which files may have changed unseen, so that is kept.
            system.replace(shutil.copy2(original, f"{copy}-{os.getpid()}"), copy)
    return str(copy)
