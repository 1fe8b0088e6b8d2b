"""Newer versions keep the sessions' titles outside the rollouts, in one index."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lorebook.base.errors import InvalidInput
from lorebook.base.jsonl import JsonLines

_INDEX = "session_index.jsonl"
_DEPTH = 5
"""A rollout is in sessions/YEAR/MONTH/DAY, at the deepest."""


def indexed_title(rollout: Path, session: str) -> str:
    for folder in rollout.absolute().parents[:_DEPTH]:
        with suppress(OSError, InvalidInput):
            if (index := folder / _INDEX).is_file():
                status = index.stat()
                return _titles(index, status.st_mtime_ns, status.st_size).get(session, "")
    return ""


@lru_cache(maxsize=1)
def _titles(index: Path, *version: int) -> dict[str, str]:
    """An import asks once for each of thousands of rollouts. A session's last row stands."""
    return {str(row.get("id")): title for row in JsonLines(index) if isinstance(title := row.get("thread_name"), str)}
