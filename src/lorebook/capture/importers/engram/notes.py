"""A workspace's Markdown, each file as a note in the domain of its session or of Engram's domain."""

import re
from collections.abc import Iterator, Set
from pathlib import Path

from lorebook.capture.importers import markdown
from lorebook.capture.importers.engram.workspace import REGISTRY, Workspace
from lorebook.capture.importers.job import Job
from lorebook.capture.routing import Place
from lorebook.personas.notes import time_of

PLACES = ("MEMORY.md", "USER.md", "memory", "domains", "life", "memory-state")
"""What is read at the top of a workspace."""

_GENERATED = re.compile(
    r"memory-state/.+|(memory|life)/(README|index)\.md|life/(v3|_derived)/.+|memory/(templates|dreaming|imports)/.+"
)
_MARKER = re.compile(r"<!-- (?:extracted:|session:|engram-)[^>\n]*-->\n?")
_ROTATED = re.compile(r"/archives/(?:\d{4}-\d\d/([\d-]+)|(changelog)-[\d-]+)\.md$")
_TEXT_LINE = re.compile(r"^(?!#+ |\(rotated, see archives/\))[ \t]*\S", re.MULTILINE)


def read(workspace: Workspace, job: Job, *, without: Set[Path]) -> None:
    """`without` has the files that were read as something else. Every other file is a note, or is counted."""
    for file in sorted(set(_files(workspace.root)) - without - {workspace.root / REGISTRY}):
        name = file.relative_to(workspace.root).as_posix()
        if not file.is_file():
            job.tally.skip("link that is not followed", f"{file} is not a regular file. Import it by its real path.")
        elif _GENERATED.fullmatch(name) or file.suffix == ".json":
            job.tally.left_out["Engram's templates, indexes and bookkeeping"] += 1
        elif file.suffix.lower() not in markdown.SUFFIXES:
            job.tally.skip("file that is not Markdown", f"{file} is left out. To import text, give it the ending .md.")
        elif name.startswith("memory/domains/") and workspace.is_registry_damaged:
            problem = f"{workspace.root / REGISTRY} is damaged, so no domain's chat is known."
            job.tally.skip("file of an unknown domain", f"{problem} Repair it, and import again.")
        elif (text := markdown.text_of(file, job)) is not None:
            _add(workspace, name, _MARKER.sub("", text), job)


def _files(root: Path) -> Iterator[Path]:
    for top in (root / name for name in PLACES):
        for path in (top, *top.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if not is_hidden and (path.is_file() or (path.is_symlink() and path != top)):
                yield path


def _add(workspace: Workspace, name: str, text: str, job: Job) -> None:
    if not _TEXT_LINE.search(text):
        # Engram starts a note for every session on every day. They would make an idle topic look alive.
        job.tally.left_out["note with only headings"] += 1
        return
    root = workspace.root.resolve()
    # Archiving a domain moves its folder, which makes no new notes.
    former = re.sub("^memory/domains/archives/", "memory/domains/", name)
    key = root / (name if (root / former).exists() else former)
    place = _place(workspace, former)
    # Engram moves the text of a long note to a new file, which must not bring back what was forgotten.
    original = job.stored_note(str(root / _ROTATED.sub(r"/\1\2.md", key.relative_to(root).as_posix())), place)
    if original and not original.text and not job.stored_note(str(key), place):
        job.tally.skip("forgotten")
    else:
        job.add_note(str(key), f"engram/{name}", text, time_of(root / name), place)


def _place(workspace: Workspace, name: str) -> Place:
    match name.split("/"):
        case ["memory", "domains", domain, _, *_]:
            return workspace.place_of_domain(domain)
        case ["memory", agent, session, _, *_] if agent.startswith("agent-"):
            return workspace.place_of_session(session)
    return workspace.personal
