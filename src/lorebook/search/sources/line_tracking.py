"""Finding an anchor's lines again after any number of commits, or the commit that changed them."""

import difflib
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from lorebook.base import limits
from lorebook.search.sources import files
from lorebook.search.sources.git import Repository
from lorebook.store.memory.project_keys import branch_of

_MOST_COMMITS = 300
_MOST_FILES = 400
_MOST_CONTEXT = 30


class LineChecksums:
    """A file's lines that are not blank, as checksums. The last two bits record an indent or a dedent."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.numbers = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
        texts = [lines[number - 1] for number in self.numbers]
        depths = [len(text) - len(text.lstrip()) for text in texts]
        self.values = [
            zlib.crc32(text.strip().encode()) << 2 | (depth > before) | (depth < before) << 1
            for text, depth, before in zip(texts, depths, [0, *depths], strict=False)
        ]

    @cached_property
    def starts(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for index, value in enumerate(self.values):
            found.setdefault(value >> 2, []).append(index)
        return found


class LineFingerprint(NamedTuple):
    """Some lines as checksums, which hold no code, and ignore blank lines and how far the whole is indented.

    Lines that stand twice in their file are told apart by their neighbours, of which `lead` come before them.
    """

    sums: list[int]
    lead: int
    length: int

    @classmethod
    def of(cls, lines: Sequence[str], start: int, end: int) -> "LineFingerprint":
        file = LineChecksums(lines)
        inside = [place for place, number in enumerate(file.numbers) if start <= number <= end]
        first, last = inside[0], inside[-1] + 1
        for reach in range(_MOST_CONTEXT):
            begin = max(0, first - (reach + 1) // 2)
            mark = cls(file.values[begin : last + reach // 2], first - begin, last - first)
            if len(list(mark.places(file))) == 1:
                break
        return mark

    def places(self, file: LineChecksums) -> Iterator[tuple[int, int]]:
        for index in file.starts.get(self.sums[0] >> 2, ()):
            if file.values[index + 1 : index + len(self.sums)] == self.sums[1:]:
                yield file.numbers[index + self.lead], file.numbers[index + self.lead + self.length - 1]


class LineLocation(NamedTuple):
    """Where the lines are; or if they `changed`, where they were in `parent`, just before `commit`.

    Lines are `absent` from a branch whose history never had them. With no `parent`, they were changed before they
    were ever committed as they were cited.
    """

    state: Literal["holds", "changed", "absent"]
    path: str
    start: int = 0
    end: int = 0
    commit: str | None = None
    parent: str | None = None


class LineTracker:
    """Tracks lines up to one head commit, and caches the files that it reads."""

    def __init__(self, repository: Repository, head: str) -> None:
        self.repository, self.head = repository, head
        self._files: dict[str, list[str]] = {}
        self._is_known = cache(repository.commit)
        self._checksums = cache(lambda commit, path: LineChecksums(self.lines(commit, path)))
        self._history = cache(self._commits_since)
        self._working = cache(lambda path: LineChecksums(files.lines_of(repository.working_copy(path) or b"")))

    def lines(self, commit: str, path: str) -> list[str]:
        self.read_ahead([f"{commit}:{path}"])
        return self._files[f"{commit}:{path}"]

    def read_ahead(self, names: Sequence[str]) -> None:
        """Read many files with one Git process, and cache them."""
        new = [name for name in dict.fromkeys(names) if name not in self._files]
        for name, data in zip(new, self.repository.blobs(new), strict=True):
            is_text = data and len(data) <= 4 * limits.INDEXED_FILE_BYTES and not files.unreadable(data)
            self._files[name] = files.lines_of(data) if data and is_text else []

    def follow(self, mark: LineFingerprint, path: str, since: str) -> LineLocation:
        if place := self._place(mark, self.head, path):
            return LineLocation("holds", path, *place)
        for commit, *parents in self._history(path, since):
            for parent in parents:
                if (place := self._place(mark, parent, path)) and not self._place(mark, commit, path):
                    if moved := self._destination(mark, parent, commit):
                        return self.follow(mark, moved, commit)
                    return LineLocation("changed", path, *place, commit, parent)
        return LineLocation("absent", path)

    def rewritten(
        self, mark: LineFingerprint, path: str, since: str, branch: str, lines: tuple[int, int]
    ) -> LineLocation | None:
        """Report lines as changed if they are absent from the branch on which they were cited, as after an amend."""
        history = self._history(path, since)
        is_on_branch = history and branch and branch == branch_of(self.repository.root)
        if not is_on_branch or any(mark.places(self._working(path))):
            return None
        place = self._place(mark, since, path) if self._is_known(since) else None
        return LineLocation("changed", path, *(place or lines), history[0][0], since if place else None)

    def successor(self, change: LineLocation, commit: str) -> tuple[str, int, int] | None:
        """Return the path and the range of the lines that replace the changed ones at a commit, if any do."""
        if (parent := change.parent) is None:
            return change.path, change.start, change.end
        names = self._diff_tree("-M", "--diff-filter=R", "--name-status", parent, commit)
        path = dict(zip(names[1::3], names[2::3], strict=True)).get(change.path, change.path)
        new = self.lines(commit, path)
        numbers: list[int] = []
        matcher = difflib.SequenceMatcher(None, self.lines(parent, change.path), new, autojunk=False)
        for kind, old_start, old_end, start, end in matcher.get_opcodes():
            if kind == "equal":
                kept = range(max(old_start, change.start - 1), min(old_end, change.end))
                numbers += (old - old_start + start for old in kept)
            elif old_start < change.end and old_end >= change.start:
                numbers += range(start, end)
        numbers = [number + 1 for number in numbers if new[number].strip()]
        return (path, numbers[0], numbers[-1]) if numbers else None

    def diff(self, change: LineLocation) -> str:
        """What the commit did to the lines, with secrets removed."""

        def shown(commit: str, path: str, start: int, end: int) -> list[str]:
            return files.text_of("\n".join(self.lines(commit, path)).encode()).lines[start - 1 : end]

        if (parent := change.parent) is None:
            return "The lines were changed before they were committed, so Git does not have them as they were cited."
        commit = change.commit or ""
        after = self.successor(change, commit)
        old, new = shown(parent, change.path, change.start, change.end), shown(commit, *after) if after else []
        heads = f"{change.path}:{change.start}-{change.end}", "{}:{}-{}".format(*after) if after else "(removed)"
        diff = difflib.unified_diff(old, new, *heads, n=1000, lineterm="")
        lines = [line for line in diff if not line.startswith("@@")]
        return "\n".join(lines) or "The lines stand twice in their file, and those around them changed."

    def _commits_since(self, path: str, since: str) -> list[list[str]]:
        """Return the commits that touched a file, each with its parents, latest first and with merges last."""
        # After a squash or a force-push `since` is no ancestor, or is gone, but the lines came along all the same.
        bounds = [self.head, *([f"^{since}"] if self._is_known(since) else [])]
        options = (f"-{_MOST_COMMITS}", "--full-history", "--topo-order", "--no-show-signature", "--format=%H %P")
        listed = self.repository.ask("log", *options, *bounds, "--", path)
        history = sorted(map(str.split, listed.splitlines()), key=lambda commits: len(commits) > 2)
        self.read_ahead([f"{commit}:{path}" for commits in history for commit in commits])
        return history

    def _diff_tree(self, *arguments: str) -> list[str]:
        return self.repository.ask("diff-tree", "-r", "-z", *arguments).split("\0")[:-1]

    def _place(self, mark: LineFingerprint, commit: str, path: str) -> tuple[int, int] | None:
        return next(mark.places(self._checksums(commit, path)), None)

    def _destination(self, mark: LineFingerprint, parent: str, commit: str) -> str | None:
        """The file to which a commit took the lines, by renaming theirs or by moving them."""
        listed = self._diff_tree("--no-renames", "--diff-filter=AM", "--name-only", parent, commit)
        paths = [path for path in listed if not files.skipped_by_name(path)]
        for index in range(0, len(paths), _MOST_FILES):
            self.read_ahead([f"{commit}:{path}" for path in paths[index : index + _MOST_FILES]])
            for path in paths[index : index + _MOST_FILES]:
                if self._place(mark, commit, path) and not self._place(mark, parent, path):
                    return path
        return None
