"""Making sure that a repository can be read before it becomes a source, and that it can be searched after."""

import os

from lorebook.base import paths
from lorebook.base.errors import InvalidInput
from lorebook.base.home import Home
from lorebook.base.progress import Progress
from lorebook.base.settings import Config
from lorebook.base.values.citations import Citation
from lorebook.base.values.search import Request
from lorebook.search.sources import checkouts, citations, note_folders, registry
from lorebook.search.sources.git import Repository
from lorebook.search.sources.indexes import SourceIndexes
from lorebook.search.sources.registry import Source
from lorebook.store.memory.project_keys import identity_of


def open_source(home: Home, location: str, branch: str | None, progress: Progress, *, notes: bool = False) -> Source:
    """The source for an absolute path or a URL, which is cloned now."""
    if not location.isprintable():
        raise InvalidInput(f"{location!r} is not printable text. Rename the folder.")
    if branch is not None and not Repository(os.sep).ask("check-ref-format", "--normalize", f"refs/heads/{branch}"):
        raise InvalidInput(f"{branch!r} is not the name of a branch. `git branch --all` lists them.")
    if paths.is_absolute(location):
        # Obsidian saves as one types, so a vault's last commit, if it has one, is not what its owner means.
        notes = notes or (not branch and is_vault(location))
        if notes or not (repository := Repository.containing(location)):
            return _folder_of_notes(home, paths.real(location), branch)
        root = repository.root
        source = Source(_name(root), root, branch, tuple(identity_of(root)))
    elif notes:
        raise InvalidInput("Notes are read from a folder, and not from a URL. Clone it, and add that folder.")
    else:
        url = registry.without_credentials(location)
        progress("Cloning", 0, 1)
        checkouts.fetch(home, source := Source(_name(url), url, branch), location)
    checkouts.head_of(checkouts.repository_of(home, source), source)
    return source


def is_vault(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, ".obsidian"))


def _folder_of_notes(home: Home, folder: str, branch: str | None) -> Source:
    if any(paths.is_within(folder, own) for own in note_folders.own_folders(home)):
        raise InvalidInput(f"{folder} is Lorebook's own, and is searched already. Give a folder of your notes.")
    if branch:
        raise InvalidInput(f"{folder} is read as a folder of notes, which has no branches. Leave out --branch.")
    if not (os.path.isdir(folder) and os.listdir(folder)):
        raise InvalidInput(f"There is no folder {folder}, or it is empty. Give a folder that holds notes.")
    return Source(os.path.basename(folder), folder, is_notes=True)


def probe(library: SourceIndexes, config: Config, persona: str, name: str) -> Citation | None:
    view = registry.whole_view(library.store.database, persona)
    if (source := registry.find_source(library.store.database, view, name)).is_notes:
        return None
    contents = library.index(source).contents
    for passage in contents.read_after(0, 5):
        findings, _ = citations.search(library, config, view, Request(passage.subject or "", citations=10), None)
        for citation in findings.verified if findings else ():
            if citation.source == name:
                return citation
    return None


def _name(location: str) -> str:
    location = paths.with_slashes(location)
    return location.rstrip("/").removesuffix("/.git").removesuffix(".git").replace(":", "/").rpartition("/")[2]
