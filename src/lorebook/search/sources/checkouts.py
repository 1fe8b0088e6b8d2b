"""Where a source is read from: the caller's own working tree, the folder that was added, or a clone in the cache."""

import os
from collections.abc import Collection

from lorebook.base import paths, system
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.home import Home
from lorebook.base.ids import derived_id
from lorebook.base.locks import Lock
from lorebook.search.sources import git
from lorebook.search.sources.git import Repository
from lorebook.search.sources.registry import Source
from lorebook.store.memory.project_keys import identity_of

_FETCHED = "refs/heads/fetched"
_LONGEST_FETCH = 1_800


def repository_of(home: Home, source: Source, checkout: str = "") -> Repository:
    """Return the repository to read. A caller inside a worktree or a clone of the source gets that one."""
    if source.is_cloned:
        if not os.path.isdir((clone := _clone(home, source)).root):
            raise Unavailable(f"{source.name} has not been fetched. Run `lorebook source sync`.")
        return clone
    is_there = paths.is_folder(source.location)
    if is_same(source.identity, checkout) and not (source.branch and is_there):
        return Repository(checkout)
    if not is_there:
        raise Unavailable(f"{source.name} is no longer in {source.location}. Remove that source, and add it again.")
    return Repository(source.location)


def is_same(identity: Collection[str], checkout: str) -> bool:
    return not set(identity).isdisjoint(identity_of(checkout))


def head_of(repository: Repository, source: Source) -> str:
    if commit := repository.commit("HEAD" if source.is_cloned else source.branch or "HEAD"):
        return commit
    repository.run("rev-parse", "--git-dir")
    if source.branch:
        raise InvalidInput(f"{repository.root} has no branch {source.branch!r}. `git branch --all` lists them.")
    raise InvalidInput(f"{repository.root} has no commits on this branch. Commit something, and try again.")


def fetch(home: Home, source: Source, url: str | None = None) -> None:
    """Clone or update, with Git's own credentials. No remote is configured, so any in the `url` are not stored."""
    clone, url, branch = _clone(home, source), url or source.location, source.branch or "HEAD"
    with Lock(home, f"fetch-{source.key}"):
        is_new = not os.path.isdir(clone.root)
        # Without garbage collection, a commit that was cited can still be read after a force-push.
        options = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--no-tags", "--no-write-fetch-head")
        wanted = ("--update-shallow", "--quiet", "--", url, f"+{branch}:{_FETCHED}")
        try:
            if is_new:
                _create(clone, home.folder("cache", "clones"), url, branch)
            git.finish(clone.start(*options, *wanted, read_only=False), timeout=_LONGEST_FETCH)
        except BaseException:
            if is_new:
                system.remove_tree(clone.root)
            raise


def clone_name(source: Source) -> str:
    return derived_id(source.location, source.branch or "")


def _clone(home: Home, source: Source) -> Repository:
    # With `safe.bareRepository=explicit`, Git enters no bare repository that it has to find by itself.
    return Repository(os.path.join(home.cache, "clones", clone_name(source)), GIT_DIR=".")


def _create(clone: Repository, parent: str, url: str, branch: str) -> None:
    """Create an empty clone with the remote's hash algorithm, without which it could not fetch."""
    head = git.finish(git.start(parent, "ls-remote", "--", url, branch, read_only=False)).partition(b"\t")[0]
    kind = "sha256" if len(head) == 64 else "sha1"
    git.finish(git.start(parent, "init", "--bare", "--quiet", clone.root, read_only=False, GIT_DEFAULT_HASH=kind))
    clone.run("symbolic-ref", "HEAD", _FETCHED)
