"""What identifies the project in a folder. Git's files are read directly: no program runs, nothing is written."""

import os
import re
from dataclasses import dataclass

_REMOTE = re.compile(r'^\s*\[remote\s+"([^"]+)"\][^\[]*?^\s*url\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)
_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:]+):(?!//))(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class ProjectKeys:
    """The keys that identify a project, strongest first: its remotes, its repository's fingerprint, and its paths."""

    name: str
    remotes: tuple[str, ...]
    fingerprints: tuple[str, ...]
    places: tuple[str, ...]


def keys_of(folder: str) -> ProjectKeys | None:
    """None for the home folder and the root, which are no projects."""
    folder = os.path.realpath(folder)
    if _is_home_or_root(folder):
        return None
    root = repository_root(folder)
    if root is None:
        return ProjectKeys(os.path.basename(folder), (), (), (_key("path", folder),))
    git = _git_directory(root) or root
    remotes = _remotes(git)
    is_hosted = bool(remotes) and remotes[0].startswith("remote:")
    name = os.path.basename(remotes[0] if is_hosted else git.removesuffix("/.git").removesuffix(".git"))
    return ProjectKeys(name, remotes, _repository_fingerprint(git), (_key("git", git), _key("path", root)))


def identity_of(folder: str) -> list[str]:
    """What a repository has in common with its worktrees and its clones, and keeps when it is moved."""
    keys = keys_of(folder) if folder else None
    return [*keys.remotes, *keys.fingerprints, keys.places[0]] if keys else []


def repository_root(folder: str) -> str | None:
    # The search stops below the home folder, which may itself be a repository of dotfiles.
    folder = os.path.realpath(folder)
    while not _is_home_or_root(folder):
        if _git_directory(folder):
            return folder
        folder = os.path.dirname(folder)
    return None


def branch_of(folder: str) -> str:
    """The branch that is checked out now, if any."""
    root = repository_root(folder)
    head = _read(worktree_directory(root), "HEAD") if root else ""
    return head.partition("ref: refs/heads/")[2].strip()


def normalise_remote(url: str) -> str | None:
    """One spelling for a repository's SSH and HTTPS addresses, without credentials. None for a local path."""
    if not (match := _URL.fullmatch(url)):
        return None
    return f"{match[1] or match[2]}/{match[3].partition('?')[0].strip('/').removesuffix('.git')}".lower()


def _remotes(git: str, hops: int = 3) -> tuple[str, ...]:
    urls = dict(_REMOTE.findall(_read(git, "config")))
    url = urls.get("origin") or next(iter(urls.values()), "")
    if remote := normalise_remote(url):
        return (_key("remote", remote),)
    if not (url and hops):
        return ()
    # A clone of a local repository is the same project as that repository.
    source = os.path.realpath(os.path.join(os.path.dirname(git), url.removeprefix("file://")))
    source = _git_directory(source) or source
    return (*(_remotes(source, hops - 1) or _repository_fingerprint(source)), _key("origin", source))


def _repository_fingerprint(git: str) -> tuple[str, ...]:
    """Git writes `description` once, and it keeps its inode and time when the repository is moved."""
    try:
        status = os.stat(os.path.join(git, "description"))
    except OSError:
        return ()
    return (f"repository:{status.st_ino}:{status.st_mtime_ns}",)


def _git_directory(folder: str) -> str | None:
    """The directory that all worktrees of the repository rooted here have in common."""
    git = worktree_directory(folder)
    if not os.path.isfile(os.path.join(git, "HEAD")):
        return None
    return os.path.realpath(os.path.join(git, _read(git, "commondir").strip()))


def worktree_directory(folder: str) -> str:
    git = os.path.join(folder, ".git")
    return os.path.join(folder, _read(git).removeprefix("gitdir:").strip()) if os.path.isfile(git) else git


def _is_home_or_root(folder: str) -> bool:
    return folder in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(folder))


def _key(kind: str, value: str) -> str:
    # A path need not be valid Unicode, and the log must be.
    return f"{kind}:{os.fsencode(value).decode(errors='backslashreplace')}"


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
