"""Asking the `git` program. A user's repository is only ever read: no index is refreshed, and nothing is fetched."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebook.base import limits, programs
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.paths import decode, is_valid_here, normal
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip

_SETTINGS = (
    "core.fsmonitor=",  # Up to Git 2.35.1, "false" is the name of a program to run.
    "protocol.allow=never",
    # A user's choice of these would change or fail what `grep` answers.
    "color.grep=never",
    "submodule.recurse=false",
)
_READ_ONLY = ("--literal-pathspecs", *(part for setting in _SETTINGS for part in ("-c", setting)))
# Inside a Git hook these are set, and would point every command at that hook's repository.
_OF_ANOTHER = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|(ALTERNATE_)?OBJECT_DIRECTOR\w+)")
_BATCH = 500


class File(NamedTuple):
    path: str
    mode: str
    blob: str


def start(folder: str, *arguments: str, read_only: bool = True, **variables: str) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if not _OF_ANOTHER.fullmatch(name)}
    without_writes = {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"} if read_only else {}
    environment |= {"LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1", **without_writes, **variables}
    command = programs.resolve(["git", "-C", folder, *(_READ_ONLY if read_only else ()), *arguments])
    try:
        return subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, env=environment)
    except OSError as error:
        raise Unavailable(f"`git` cannot be run: {error.strerror}. Install it, or add it to PATH.") from None


def finish(process: subprocess.Popen[bytes], input: bytes = b"", *, check: bool = True, timeout: float = 120) -> bytes:
    """A started command's output. Without `check`, a failure gives none."""
    with process:
        try:
            output, errors = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise Unavailable(f"Git took more than {timeout:g} seconds. Try again later.") from None
    if process.returncode and check:
        said = clip(clean(errors.decode(errors="replace")).removeprefix("fatal: "), 400).rstrip(".")
        raise Unavailable(f"Git says: {said}. Check that Git itself can read the repository.")
    return b"" if process.returncode else output


class Repository:
    """`root` is the top of a working tree, or a bare repository. Git is run with the `variables`."""

    def __init__(self, root: str, **variables: str) -> None:
        self.root, self._variables = root, variables

    @classmethod
    def containing(cls, folder: str) -> "Repository | None":
        if not os.path.isdir(folder):
            raise InvalidInput(f"There is no folder {folder}. Give a folder, or a repository's URL.")
        real = Path(folder).resolve()
        # Whoever keeps only notes may have no Git. A bare repository has its HEAD at the top.
        if not any(os.path.exists(above / name) for above in (real, *real.parents) for name in (".git", "HEAD")):
            return None
        here = cls(folder)
        if top := here.ask("rev-parse", "--show-toplevel"):
            return cls(normal(top))
        try:
            return cls(normal(decode(here.run("rev-parse", "--absolute-git-dir")).removesuffix("\n")))
        except Unavailable as error:
            if "not a git repository" not in str(error):
                raise
            return None

    def start(self, *arguments: str, read_only: bool = True) -> subprocess.Popen[bytes]:
        return start(self.root, *arguments, read_only=read_only, **self._variables)

    def run(self, *arguments: str, input: bytes = b"") -> bytes:
        return finish(self.start(*arguments), input)

    def ask(self, *arguments: str) -> str:
        """Return a command's output as text, which is empty if the command fails."""
        return decode(finish(self.start(*arguments), check=False)).removesuffix("\n")

    def commit(self, revision: str = "HEAD") -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}") or None

    def files(self, commit: str, *paths: str) -> list[File]:
        """All of a commit's files, or those at some paths."""
        listed = decode(self.run("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)).split("\0")[:-1]
        rows = (line.partition("\t") for line in listed)
        found = (File(path, about[:6], about.rpartition(" ")[2]) for about, _, path in rows)
        return [file for file in found if not paths or file.path in paths]

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """Return the sizes of objects, with None for one that a partial clone has not fetched."""
        present = self._present(names)
        asked = "".join(f"{name}\n" for name in names if name in present).encode()
        sizes = iter(self.run("cat-file", "--batch-check=%(objectsize)", input=asked).split(b"\n"))
        return [int(size) if name in present and (size := next(sizes)).isdigit() else None for name in names]

    def blobs(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """Yield the contents of blobs, each named by its id or as `commit:path`, with None for one that is missing."""
        for at in range(0, len(names), _BATCH):
            batch = names[at : at + _BATCH]
            output = self.run("cat-file", "--batch", input=b"".join(os.fsencode(name) + b"\n" for name in batch))
            position = 0
            for _ in batch:
                header = output[position : (position := output.index(b"\n", position) + 1) - 1].split(b" ")
                if header[-1].isdigit():
                    data = output[position : (position := position + int(header[-1]) + 1) - 1]
                yield data if header[-1].isdigit() and header[-2] == b"blob" else None

    def working_copy(self, path: str, most: int = limits.INDEXED_FILE_BYTES) -> bytes | None:
        """A file as it lies in the working tree, unless it is too large or is reached through a link."""
        if not is_valid_here(path):
            return None
        file = os.path.join(os.path.realpath(self.root), *path.split("/"))
        with suppress(OSError):
            if os.path.realpath(file) == file and os.path.isfile(file) and os.path.getsize(file) <= most:
                with open(file, "rb") as opened:
                    return opened.read()
        return None

    def _present(self, names: Sequence[str]) -> set[str]:
        # Asked for an object that it may fetch on demand, an older Git tries, and gives up on all the rest.
        if not self.ask("config", "--get-regexp", r"^remote\..*\.promisor$"):
            return set(names)
        return set(self.ask("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
