"""Which turns wrote a file's lines: by the hashes of what their edits added, then by Git's blame, then by the path."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from lorebook.base import paths
from lorebook.base.times import to_milliseconds
from lorebook.base.values.items import Item
from lorebook.base.values.sessions import Basis, WritingTurn
from lorebook.hosts.activity import shell
from lorebook.hosts.activity.edits import line_hash
from lorebook.search.sessions import statements
from lorebook.search.sessions.git_blame import Origin
from lorebook.search.sessions.project_commands import purposes_of
from lorebook.store.memory.project_keys import repository_root
from lorebook.store.session_reader import Change, SessionReader, Written

_CLOCK_SLACK = 3_600_000
"""A line that was committed this many milliseconds before an edit was there before it."""
_DISTINCTIVE = 12
"""Characters. A shorter line is in many files by chance."""
_BOILERPLATE = r"\s*(?:import|from|use|using|package|require|#include|#!|if __name__|def main|\W?use strict)\b"
_BY_PATH: Basis = "path"


class _Turn(NamedTuple):
    session: str
    ref: str | None
    message: str = ""


class FileHistory:
    """`path` is from the project's `top`. `lines` are the file's as it is now, and `origins` what Git says of each."""

    def __init__(
        self, reader: SessionReader, top: str, path: str, lines: Sequence[str], origins: Mapping[int, Origin]
    ) -> None:
        self._reader, self._top, self._lines, self._origins = reader, top, lines, origins
        self._hashes = {number: found for number, line in enumerate(lines, 1) if (found := line_hash(line))}
        self._folder_of = cache(lambda session: reader.span(session).folder)
        self._place_of = cache(self._place)
        self._edits_with_hashes = cache(reader.edits_with_hashes)
        self._edits = reader.edits_adding(set(self._hashes.values()))
        self._path = path
        self._paths = {path, *(origin.path for origin in origins.values())}
        self._paths |= self._former_paths()

    def turns(self, wanted: Sequence[int], former_paths: Iterable[str] = ()) -> list[WritingTurn]:
        """With no lines `wanted`, every turn that changed the file, under any of its names."""
        self._paths.update(former_paths)
        traced = self._traced(wanted or range(1, len(self._lines) + 1))
        untraced = set(wanted).difference(*traced.values())
        by_path = [
            _turn_of(change)
            for change in self._changes[::-1]
            if not wanted or any(self._may_have_written(change, number) for number in untraced)
        ]
        if not (traced or by_path):
            by_path = self._commands_that_may_have_written(untraced)
        surest_first = sorted(traced, key=lambda key: (key[0] != "lines", -len(traced[key])))
        found = dict[str, WritingTurn]()
        for basis, turn in (*surest_first, *((_BY_PATH, turn) for turn in by_path)):
            if described := self._describe(turn, basis, traced.get((basis, turn), ())):
                found.setdefault(described.id, described)
        return list(found.values())

    def _traced(self, numbers: Iterable[int]) -> dict[tuple[Basis, _Turn], list[int]]:
        traced = defaultdict[tuple[Basis, _Turn], list[int]](list)
        writers, committer = self._writers(), cache(self._committer)
        for number in numbers:
            if number in writers:
                traced["lines", writers[number]].append(number)
            elif number in self._origins and (turn := committer(self._origins[number])):
                traced["commit", turn].append(number)
        return traced

    def _commands_that_may_have_written(self, numbers: Collection[int]) -> list[_Turn]:
        """This reads every command, so it is the last resort."""
        named = self._reader.actions([posixpath.basename(self._path)], type="command")
        return [
            _Turn(str(command.session), command.ref)
            for command in named[::-1]
            if command.status == "ok" and shell.writes_to(command.text, self._path)
            if not (numbers and all(self._predates(number, to_milliseconds(command.time)) for number in numbers))
        ]

    @cached_property
    def _changes(self) -> list[Change]:
        changes = self._reader.changes_to({posixpath.basename(path) for path in self._paths})
        return [change for change in changes if self._is_this_file(change.session, change.path)]

    def _writers(self) -> dict[int, _Turn]:
        edits = defaultdict[str, list[Written]](list)
        for edit in self._edits:
            if self._is_this_file(edit.session, edit.path):
                edits[edit.hash].append(edit)
        possible = {
            number: [_Turn(edit.session, edit.ref) for edit in edits[found] if not self._predates(number, edit.time)]
            for number, found in self._hashes.items()
        }
        numbers, copies, writers = list(possible), Counter(self._hashes.values()), {}
        for before, number, after in zip([0, *numbers], numbers, [*numbers[1:], 0], strict=False):
            beside = [
                turn for turn in possible[number] if turn in (*possible.get(before, ()), *possible.get(after, ()))
            ]
            # Of a line that the file has twice, only its neighbours can tell which copy an edit added.
            if turns := beside or (possible[number] if copies[self._hashes[number]] == 1 else []):
                writers[number] = turns[-1]
        # A blank line or a bracket has no hash, and belongs to the turn that wrote the lines on both sides of it.
        for before, after in pairwise(numbers):
            if before in writers and writers[before] == writers.get(after):
                writers |= dict.fromkeys(range(before + 1, after), writers[before])
        return writers

    def _former_paths(self) -> set[str]:
        """Git knows nothing of a name that a squash swallowed. It is a path that is gone, and whose lines are here."""
        files, lines = defaultdict[str, set[str]](set), {found: number for number, found in self._hashes.items()}
        for edit in self._edits:
            files[edit.hash].add(self._from_top(edit.session, edit.path))
        telling = (files[it] for it in lines if len(files[it]) == 1 and _is_distinctive(self._lines[lines[it] - 1]))
        counts = Counter(path for written in files.values() for path in written)
        mostly_here = {path for path, count in counts.items() if 2 * count > len(lines)}
        inside = (path for path in mostly_here.union(*telling) if not paths.is_absolute(path))
        return {path for path in inside if not os.path.lexists(os.path.join(self._top, path))}

    def _committer(self, origin: Origin) -> _Turn | None:
        """The turn behind a recorded commit. An agent also commits what a person wrote, so that alone is too little."""
        if not (commit := self._reader.recorded_commit(origin.commit, origin.subject)):
            return None
        session = str(commit.session)
        commands = [it for it in self._reader.of_session(session, "command") if it.time <= commit.time]
        if writing := [command for command in commands if shell.writes_to(command.text, origin.path)]:
            return _Turn(session, writing[-1].ref)
        changes = [it for it in self._changes if it.session == session and not self._has_hashes(it)]
        if changes := [it for it in changes if it.ref == commit.ref or it.time <= to_milliseconds(commit.time)]:
            return _turn_of(changes[-1])
        # A generator names no file. Many commits share a subject, so here only the very hash will do.
        is_same = origin.commit.startswith(commit.text.partition(" ")[0])
        has_run_a_program = any(it.ref == commit.ref and _may_generate(it.text) for it in commands)
        return (
            _Turn(session, commit.ref)
            if is_same and has_run_a_program and not self._edits_with_hashes(session)
            else None
        )

    def _may_have_written(self, change: Change, number: int) -> bool:
        return not self._predates(number, change.time) and not (number in self._hashes and self._has_hashes(change))

    def _has_hashes(self, change: Change) -> bool:
        return (change.ref, change.path) in self._edits_with_hashes(change.session)

    def _predates(self, number: int, time: int) -> bool:
        return number in self._origins and self._origins[number].time < time - _CLOCK_SLACK

    def _is_this_file(self, session: str, stored: str) -> bool:
        path = self._from_top(session, stored)
        # An absolute path may lie in another clone, but every folder has a README.md.
        ends = tuple(f"/{own}" for own in self._paths if "/" in own)
        return path in self._paths or (paths.is_absolute(path) and path.endswith(ends))

    def _from_top(self, session: str, stored: str) -> str:
        folder, root = self._place_of(self._folder_of(session) or self._top)
        path = paths.join(folder, stored)
        return paths.inside(path, root) or paths.inside(path, self._top) or paths.with_slashes(path)

    def _place(self, folder: str) -> tuple[str, str]:
        """A session's folder and its project's top. It may be a subfolder, another working tree, or gone."""
        folder = paths.real(folder)
        root = repository_root(folder) if paths.is_folder(folder) else None
        return folder, root or (self._top if paths.is_within(folder, self._top) else folder)

    def _describe(self, turn: _Turn, basis: Basis, lines: Sequence[int]) -> WritingTurn | None:
        if not (messages := self._reader.turn(*turn)):
            return None
        first, last = messages[0], messages[-1]
        return WritingTurn(
            id=last.id,
            session=turn.session,
            host=last.host,
            time=first.time,
            prompt=self._request(first),
            conclusion=statements.conclusion_of(last) if last.role == "assistant" else "",
            commits=tuple(dict.fromkeys(self._commits(first, lines))),
            lines=tuple(lines),
            matched_by=basis,
        )

    def _request(self, first: Item) -> str:
        """After "yes, do it", the request is in an earlier prompt, or in the plan."""
        prompt = first.text if first.role == "user" else ""
        if statements.request_in(prompt):
            return prompt
        so_far = [it for it in self._reader.timeline(first.session) if it.time <= first.time or it.ref == first.ref]
        requests = (statements.request_in(it.text) for it in so_far[::-1] if it.role == "user")
        earlier = next(filter(None, requests), "") or statements.goal_of(so_far)[0]
        return f"{prompt}\n\n(After: {earlier})".strip() if earlier != prompt else prompt

    def _commits(self, first: Item, lines: Sequence[int]) -> Iterator[str]:
        """The commits that hold the lines now, and those that the turn made or else the next that its session did."""
        origins = [self._origins[number] for number in lines if number in self._origins]
        yield from (f"{origin.commit[:7]} {origin.subject}" for origin in origins)
        later = [
            commit for commit in self._reader.of_session(str(first.session), "commit") if commit.time >= first.time
        ]
        own = [commit for commit in later if commit.ref == first.ref] or ([] if lines else later[:1])
        yield from (it.text for it in own if not any(origin.commit.startswith(it.text[:7]) for origin in origins))


def _is_distinctive(line: str) -> bool:
    return len("".join(line.split())) >= _DISTINCTIVE and not re.match(_BOILERPLATE, line)


def _may_generate(command: str) -> bool:
    acting = (part for part in shell.parts(command) if not shell.is_looking(part) and part.program not in ("git", "gh"))
    return any(not purposes_of(shell.invocation(part)) for part in acting)


def _turn_of(change: Change) -> _Turn:
    return _Turn(change.session, change.ref, "" if change.ref else change.message)
