"""What Git knows of where a file's lines came from."""

import codecs
import re
from collections import defaultdict
from typing import NamedTuple

from lorebook.base.paths import decode
from lorebook.base.redaction import clean
from lorebook.search.sources.git import Repository, finish

_HEADER = re.compile(rb"([0-9a-f]{40,64}) \d+ (\d+) (\d+)")
_FOLLOWED_COMMITS = 200


class Origin(NamedTuple):
    """The commit that last changed a line, its time in milliseconds, and the `path` that the file had in it."""

    commit: str
    time: int
    subject: str
    path: str


def origins(repository: Repository, path: str) -> dict[int, Origin]:
    """By line number in the working tree. A line that is not committed has none, and nor has a file unknown to Git."""
    blame = repository.start("-c", "core.quotePath=false", "blame", "--incremental", "--no-textconv", "-w", "--", path)
    commit, numbers, found = "", range(0), dict[int, Origin]()
    facts = defaultdict[str, dict[bytes, bytes]](dict)
    for line in finish(blame, check=False).split(b"\n"):
        name, _, value = line.partition(b" ")
        if header := _HEADER.fullmatch(line):
            commit, numbers = header[1].decode(), range(int(header[2]), int(header[2]) + int(header[3]))
        elif name != b"filename":
            facts[commit][name] = value
        elif commit.strip("0"):
            subject = clean(facts[commit][b"summary"].decode(errors="replace"))
            former = codecs.escape_decode(value[1:-1])[0] if value.startswith(b'"') else value
            origin = Origin(commit, 1000 * int(facts[commit][b"committer-time"]), subject, decode(former))
            found |= dict.fromkeys(numbers, origin)
    return found


def former_paths(repository: Repository, path: str) -> set[str]:
    """Also those under which no line that is left was written."""
    log = repository.ask("log", "--follow", "--name-only", "-z", "--format=", f"-{_FOLLOWED_COMMITS}", "--", path)
    return set(filter(None, log.split("\0")))
