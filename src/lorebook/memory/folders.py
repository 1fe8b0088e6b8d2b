"""What identifies the project in a folder. Git's files are read directly: no program runs, nothing is written."""

import os
import re
from dataclasses import dataclass

_REMOTE = re.compile(r'^\s*\[remote\s+"([^"]+)"\][^\[]*?^\s*url\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)
_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:]+):(?!//))(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Keys:
    """A folder's keys, strongest first. Equal `proofs` mean the same project; equal `places` suggest it."""

    name: str
    proofs: tuple[str, ...]
    places: tuple[str, ...]


def keys_of(folder: str) -> Keys | None:
    """None for the home folder and the root, which are no projects."""
    folder = os.path.realpath(folder)
    if _is_no_project(folder):
        return None
    root = repository_root(folder)
    if root is None:
        return Keys(os.path.basename(folder), (), (_key("path", folder),))
    git = _git_directory(root) or root
    proofs = _proofs(git)
    remote = next((proof for proof in proofs if proof.startswith("remote:")), None)
    name = os.path.basename(remote or git.removesuffix("/.git").removesuffix(".git"))
    return Keys(name, proofs, (_key("git", git), _key("path", root)))


def repository_root(folder: str) -> str | None:
    # The search stops below the home folder, which may itself be a repository of dotfiles.
    folder = os.path.realpath(folder)
    while not _is_no_project(folder):
        if _git_directory(folder):
            return folder
        folder = os.path.dirname(folder)
    return None


def branch_of(folder: str) -> str:
    """The branch that is checked out now, if any."""
    root = repository_root(folder)
    head = _read(_worktree_directory(root), "HEAD") if root else ""
    return head.partition("ref: refs/heads/")[2].strip()


def normalise_remote(url: str) -> str | None:
    """One spelling for a repository's SSH and HTTPS addresses, without credentials. None for a local path."""
    if not (match := _URL.fullmatch(url)):
        return None
    return f"{match[1] or match[2]}/{match[3].partition('?')[0].strip('/').removesuffix('.git')}".lower()


def _proofs(git: str, hops: int = 3) -> tuple[str, ...]:
    remotes = dict(_REMOTE.findall(_read(git, "config")))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    proofs: tuple[str, ...] = ()
    if remote := normalise_remote(url):
        proofs = (_key("remote", remote),)
    elif url and hops:
        # A clone of a local repository is the same project as that repository.
        source = os.path.realpath(os.path.join(os.path.dirname(git), url.removeprefix("file://")))
        source = _git_directory(source) or source
        proofs = (*_proofs(source, hops - 1), _key("origin", source))
    try:
        # Git writes this file once, and it keeps its inode and time when the repository is moved.
        birthmark = os.stat(os.path.join(git, "description"))
    except OSError:
        return proofs
    return (*proofs, f"repository:{birthmark.st_ino}:{birthmark.st_mtime_ns}")


def _git_directory(folder: str) -> str | None:
    """The directory that all worktrees of the repository rooted here have in common."""
    git = _worktree_directory(folder)
    if not os.path.isfile(os.path.join(git, "HEAD")):
        return None
    return os.path.realpath(os.path.join(git, _read(git, "commondir").strip()))


def _worktree_directory(folder: str) -> str:
    git = os.path.join(folder, ".git")
    return os.path.join(folder, _read(git).removeprefix("gitdir:").strip()) if os.path.isfile(git) else git


def _is_no_project(folder: str) -> bool:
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
