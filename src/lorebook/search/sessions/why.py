"""`why PATH:LINE`: checking the place that was asked about, and saying plainly what is not known of it."""

import json
import os
import re
from collections.abc import Mapping, Sequence

from lorebook.base import limits, paths
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.values.formatting import listed
from lorebook.base.values.items import Item
from lorebook.base.values.references import Reference
from lorebook.base.values.sessions import Blame, WritingTurn, line_ranges
from lorebook.base.values.views import View
from lorebook.search.sessions import git_blame
from lorebook.search.sessions.blame import FileHistory
from lorebook.search.sources.anchors import AnchorChecker
from lorebook.search.sources.git import Repository
from lorebook.store.memory.project_keys import repository_root
from lorebook.store.session_reader import SessionReader
from lorebook.store.state.rows import Anchored
from lorebook.store.store import Store


def explain(store: Store, view: View, top: str, folder: str, place: str) -> Blame:
    """`place` is from `folder` or from the project's `top`. A server has neither, and can only go by the path."""
    # A compiler adds the column to the line.
    reference = Reference.parse(re.sub(r"(?<=:)(\d+):\d+:?\Z", r"\1", place))
    if not reference.path or "\0" in place:
        raise InvalidInput("That is not a path. Name a file, with a line if you like: src/retry.py:15.")
    path = from_top(reference.path, folder, top)
    if paths.is_absolute(path) or path.split("/")[0] in (".", "..") or (top and os.path.isdir(os.path.join(top, path))):
        problem = "is a folder" if os.path.isdir(os.path.join(folder, reference.path)) else "is outside this project"
        raise InvalidInput(f"{reference.path} {problem}. Name a file, and run this in the project that has it.")
    repository, reader = Repository(top), SessionReader(store.database, view)
    content = repository.working_copy(path, limits.SCANNED_OUTPUT_CHARACTERS * 10) if top else None
    lines = content.decode("utf-8-sig", errors="replace").removesuffix("\n").split("\n") if content else []
    wanted = _wanted(reference, path, len(lines)) if content is not None else []
    origins = git_blame.origins(repository, path) if view.checkout and lines else {}
    former = git_blame.former_paths(repository, path) if view.checkout and not wanted else ()
    turns = FileHistory(reader, top, path, lines, origins).turns(wanted, former)
    if top and not (turns or os.path.lexists(os.path.join(top, path))):
        raise NotFound(f"There is no file {path} in this project, and no turn changed one. {_advice(repository, path)}")
    note = _note(path, wanted, turns, origins)
    if top and not turns and (project := _other_project(top, path)):
        note = f"Nothing here is known of {path}, which belongs to the project in {project}. Ask again from there."
    if content is None and turns:
        note = f"{path} cannot be read here, so these are the turns that changed it, whatever they wrote."
    return Blame(path, tuple(turns), tuple(_anchored(store, view, reader, path, wanted)), note)


def from_top(path: str, folder: str, top: str) -> str:
    """A path as it was typed in `folder`. If there is no such file, it is taken to be from the `top` already."""
    if not top:
        # A server's guest may be on any system.
        return paths.normal(path).replace("\\", "/")
    typed = paths.join(folder, os.path.expanduser(path))
    if os.path.lexists(typed) or paths.is_absolute(path) or path.startswith(".."):
        return paths.from_top(paths.real_file(typed), top)
    return paths.normal(paths.with_slashes(path))


def _advice(repository: Repository, path: str) -> str:
    """People often give only the end of a path."""
    tracked = repository.ask("ls-files", "-z").split("\0") if repository_root(repository.root) else []
    meant = [file for file in tracked if file.endswith(f"/{path}")][:3]
    return f"Did you mean {listed(meant, 'or')}?" if meant else "Check the path."


def _other_project(top: str, path: str) -> str | None:
    """The repository that holds the file, if it lies below `top`. Its sessions are in a domain of their own."""
    root = repository_root(os.path.dirname(os.path.join(top, path)))
    return root if root and len(root) > len(top) else None


def _wanted(reference: Reference, path: str, count: int) -> Sequence[int]:
    if reference.start is None or reference.end is None:
        return []
    if not count:
        raise InvalidInput(f"{path} is empty. Leave out the line.")
    if not 1 <= reference.start <= min(count, reference.end):
        raise InvalidInput(f"{path} has lines 1 to {count}. Name one of them, or a range such as {path}:1-{count}.")
    return range(reference.start, min(count, reference.end) + 1)


def _note(
    path: str, wanted: Sequence[int], turns: Sequence[WritingTurn], origins: Mapping[int, git_blame.Origin]
) -> str | None:
    if not wanted:
        return None if turns else f"No recorded turn changed {path}. `git log` has its history."
    if not (others := tuple(sorted(set(wanted).difference(*(turn.lines for turn in turns))))):
        return None
    origin = origins.get(others[0])
    known = f" Git traces line {others[0]} to {origin.commit[:7]}, “{origin.subject}”." if origin else ""
    return (
        f"No recorded edit wrote {line_ranges(others)}.{known} `lorebook why {path}` lists the turns that changed it."
    )


def _anchored(store: Store, view: View, reader: SessionReader, path: str, wanted: Sequence[int]) -> list[Item]:
    def is_here(reference: Reference) -> bool:
        first, last = reference.start or 1, reference.end or 2**31
        return reference.path == path and (not wanted or (first <= wanted[-1] and wanted[0] <= last))

    name = json.dumps(os.path.basename(path))[1:-1]
    named = reader.by_id([row.target for row in store.table(Anchored).find() if name in row.anchors])
    checker = AnchorChecker(store, view)
    return [
        it for it in named.values() if any(is_here(Reference.parse(at.reference)) for at in checker.describe(it.id))
    ]
