"""Helpers for importers that read a whole folder.

Such an importer hides the folder from all others. So it goes by what files hold, or by several signs together, and it
counts what it does not read.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.base.files import read_text
from lorebook.base.jsonl import Row
from lorebook.base.values.formatting import clip
from lorebook.base.values.turns import Tally


def json_object(file: Path) -> Row:
    """The object that a file holds. Empty if it is missing, damaged or something else."""
    with suppress(OSError, InvalidInput, ValueError, RecursionError):
        if file.is_file() and file.stat().st_size <= limits.JSON_FILE_BYTES:
            return found if isinstance(found := json.loads(read_text(file, lenient=True)), dict) else {}
    return {}


def count_unread(folder: Path, read: Iterable[str], tally: Tally) -> None:
    """Count and name what lies directly in a folder, apart from hidden files and the names that are `read`."""
    if others := sorted({path.name for path in folder.iterdir() if not path.name.startswith(".")}.difference(read)):
        tally.left_out["file or folder beside the memory"] += len(others)
        tally.warn(f"Not read in {folder}: {clip(', '.join(others), 300)}. To keep one, import it by its own path.")
