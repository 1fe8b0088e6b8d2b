"""The plain files in which Lorebook keeps text that nobody reads. An erasure always cuts its lines from these."""

import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from lorebook.base.files import read_text_or_empty, rewrite
from lorebook.core import Core
from lorebook.personas.secret_lines import without_lines
from lorebook.replication.erasure.repeats import RepeatMatcher

_IN_THE_HOME = ("trace.jsonl", "trash/**/*.[mM][dD]", "trash/**/*.txt")
_IN_THE_PERSONAS = ("*/.undo/*.txt",)
_ESCAPES = re.compile(r'(?:\\u[0-9a-f]{4}|\\[nrt"\\])+')


def files(core: Core) -> list[Path]:
    places = (Path(core.home.root), _IN_THE_HOME), (core.personas.folder, _IN_THE_PERSONAS)
    found = (file for folder, patterns in places for pattern in patterns for file in folder.glob(pattern))
    # A link in the trash leads to a file that is still the user's.
    return sorted(file for file in found if file.is_file() and not file.is_symlink())


def repeating_lines(core: Core, matcher: RepeatMatcher) -> dict[Path, list[str]]:
    found = {}
    for file in files(core):
        lines = read_text_or_empty(file).splitlines()
        repeating = set(matcher.repeating(list(map(unescaped, lines))))
        found[file] = [line for line in lines if unescaped(line) in repeating]
    return {file: lines for file, lines in found.items() if lines}


def cut(lines_by_file: Mapping[Path, list[str]]) -> None:
    for file, lines in lines_by_file.items():
        rewrite(file, partial(without_lines, is_cut=set(lines).__contains__))


def unescaped(text: str) -> str:
    """Decode the escapes in text that may not be valid JSON."""
    return _ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"').encode(errors="replace").decode(), text)
