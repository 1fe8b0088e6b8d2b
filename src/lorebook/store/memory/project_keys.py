"""What identifies the project in a folder. Git's files are read directly: no program runs, nothing is written."""

import os
import re
from dataclasses import dataclass

from lorebook.base import paths
from lorebook.store.memory import reftable

# A password may hold a slash or an at sign that nobody escaped, and a query may hold a token.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/:]*:(?!\d*/).*|[^/]*)@|\?.*")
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
    folder = paths.real(folder)
    if _is_home_or_root(folder):
        return None
    root = repository_root(folder)
    if root is None:
        return ProjectKeys(paths.name(folder), (), (), (_key("path", folder),))
    git = _git_directory(root) or root
    remotes = _remotes(git)
    places = _key("git", git), _key("path", root)
    return ProjectKeys(_name(remotes, git), remotes, _repository_fingerprint(git), places)


def keys_of_remote(url: str) -> ProjectKeys | None:
    """The keys that every clone of a repository has. None for a relative path, which means nothing by itself."""
    if not (normalise_remote(url) or paths.is_absolute(paths.of_url(url))):
        return None
    remotes = _keys_of_url(url, "")
    return ProjectKeys(_name(remotes, remotes[-1].removeprefix("origin:")), remotes, (), ())


def superprojects(root: str) -> list[str]:
    """The working trees of which the one at `root` is a submodule, the nearest first."""
    found: list[str] = []
    while outer := _superproject(root) or _superproject(_main_worktree(root)):
        if outer in found:
            break
        found.append(root := outer)
    return found


def identity_of(folder: str) -> list[str]:
    """What a repository has in common with its worktrees and its clones, and keeps when it is moved."""
    keys = keys_of(folder) if folder else None
    return [*keys.remotes, *keys.fingerprints, keys.places[0]] if keys else []


def repository_root(folder: str) -> str | None:
    # The search stops below the home folder, which may itself be a repository of dotfiles.
    folder = paths.real(folder or os.curdir)
    while not (paths.is_foreign(folder) or _is_home_or_root(folder)):
        if _git_directory(folder):
            return folder
        folder = os.path.dirname(folder)
    return None


def branch_of(folder: str) -> str:
    """The branch that is checked out now, if any."""
    if not (root := repository_root(folder)):
        return ""
    branch = _read(git := worktree_directory(root), "HEAD").partition("ref: refs/heads/")[2].strip()
    return paths.decode(reftable.head(git)).partition("refs/heads/")[2] if branch == reftable.PLACEHOLDER else branch


def normalise_remote(url: str) -> str | None:
    """One spelling for a repository's SSH and HTTPS addresses, without credentials. None for a local path."""
    if paths.is_absolute(paths.of_url(url)) or not (match := _URL.fullmatch(_CREDENTIALS.sub("", url))):
        return None
    return f"{match[1] or match[2]}/{match[3].strip('/').removesuffix('.git')}".lower()


def _name(remotes: tuple[str, ...], git: str) -> str:
    if remotes and remotes[0].startswith("remote:"):
        return remotes[0].rpartition("/")[2]
    return paths.with_slashes(git).removesuffix("/.git").removesuffix(".git").rpartition("/")[2]


def _remotes(git: str, hops: int = 3) -> tuple[str, ...]:
    urls = _settings(_read(git, "config"), "remote", "url")
    return _keys_of_url(urls.get("origin") or next(iter(urls.values()), ""), os.path.dirname(git), hops)


def _keys_of_url(url: str, folder: str, hops: int = 3) -> tuple[str, ...]:
    if remote := normalise_remote(url):
        return (_key("remote", remote),)
    if not (url and hops):
        return ()
    # A clone of a local repository is the same project as that repository.
    path = paths.of_url(url)
    path = _CREDENTIALS.sub("", path) if "://" in path else path
    if paths.is_foreign(source := paths.real(path if paths.is_absolute(path) else os.path.join(folder, path))):
        return (_key("origin", source),)
    source = _git_directory(source) or source
    return (*(_remotes(source, hops - 1) or _repository_fingerprint(source)), _key("origin", source))


def _superproject(root: str) -> str | None:
    """The enclosing working tree, if it lists `root` as a submodule and has initialised that."""
    outer = repository_root(os.path.dirname(root))
    if not (outer and (listed := _settings(_read(outer, ".gitmodules"), "submodule", "path"))):
        return None
    initialised = _settings(_read(_git_directory(outer) or outer, "config"), "submodule", "url")
    submodules = (os.path.normpath(os.path.join(outer, listed[name])) for name in listed if name in initialised)
    return outer if root in submodules else None


def _main_worktree(root: str) -> str:
    """The working tree to which the one at `root` was added, or else `root` itself."""
    git = _git_directory(root)
    if git is None or git == paths.real(worktree_directory(root)):
        return root
    # A submodule's Git directory lies in its superproject's, and says where its files are.
    core = _settings(f"{_read(git, 'config')}\n{_read(git, 'config.worktree')}", "core", "worktree")
    return paths.real(os.path.join(git, core.get("", os.pardir)))


def _settings(config: str, section: str, name: str) -> dict[str, str]:
    """The value of one setting in each `[section "subsection"]` of a Git configuration, by subsection."""
    header = rf'^\s*\[{section}(?:\s+"([^"]+)")?\]'
    found = re.findall(rf'{header}[^\[]*?^\s*{name}\s*=\s*"?(.+?)"?\s*$', config, re.MULTILINE)
    return {subsection: value.replace("\\\\", "\\") for subsection, value in found}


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
    return paths.real(os.path.join(git, _read(git, "commondir").strip()))


def worktree_directory(folder: str) -> str:
    git = os.path.join(folder, ".git")
    return os.path.join(folder, _read(git).removeprefix("gitdir:").strip()) if os.path.isfile(git) else git


def _is_home_or_root(folder: str) -> bool:
    return folder in (paths.real(os.path.expanduser("~")), paths.join(folder, os.pardir))


def _key(kind: str, value: str) -> str:
    # A path need not be valid Unicode, and the log must be.
    return f"{kind}:{os.fsencode(value).decode(errors='backslashreplace')}"


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return paths.decode(file.read())
    except OSError:
        return ""
