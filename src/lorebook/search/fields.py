"""The text that an item is searched by. A turn's prompt, conclusion, narration, actions, error lines and file names
are separate fields of evidence, and no passage has text of two.
"""

import json
import posixpath
from collections.abc import Iterator
from enum import IntEnum

from lorebook import hosts
from lorebook.base.values.formatting import full_text
from lorebook.search.passage_splitting import cut
from lorebook.store.state.rows import ItemRow


class Field(IntEnum):
    """In the order in which they are shown. `TEXT` stands alone: an entry, a note, or a message of an imported chat."""

    TEXT = 0
    PROMPT = 1
    ACTION = 2
    ERROR = 3
    NARRATION = 4
    CONCLUSION = 5
    FILES = 6


REPLY = (Field.NARRATION, Field.CONCLUSION)
SAID = (Field.TEXT, Field.PROMPT, *REPLY)
WORK = (Field.ACTION, Field.FILES)


def is_in_turn(item: ItemRow) -> bool:
    """Whether an item is part of an agent's turn, whose parts share its `ref`."""
    return item.kind in ("message", "action") and item.host in hosts.NAMES


def searched_text(item: ItemRow) -> str:
    text = full_text(item.text, item.description, item.error)
    return "\n".join((text, *json.loads(item.files))) if item.files else text


def subject_of(item: ItemRow) -> str | None:
    """What each passage is also found by: an entry's subject, or a note's file name."""
    return posixpath.splitext(posixpath.basename(item.ref or ""))[0] if item.kind == "note" else item.subject


def spans(item: ItemRow) -> Iterator[tuple[Field, int, int]]:
    """The passages of an item's searched text."""
    text, start = searched_text(item), 0
    for field, end in _field_ends(item, len(text)):
        if text[start:end].strip():
            # A part of a command would pass for the whole.
            parts = [(0, end - start)] if field == Field.ACTION else cut(text[start:end])
            yield from ((field, start + first, start + last) for first, last in parts)
        start = end


def _field_ends(item: ItemRow, length: int) -> list[tuple[Field, int]]:
    if item.kind == "action":
        return [(Field.ACTION, length - len(item.error or "")), (Field.ERROR, length)]
    if not is_in_turn(item):
        said = [(Field.TEXT, len(item.text))]
    elif item.role == "user":
        said = [(Field.PROMPT, len(item.text))]
    else:
        # A correction may have shortened the text since its conclusion was marked.
        start = item.conclusion_start if (item.conclusion_start or 0) < len(item.text) else 0
        said = [(Field.NARRATION, start or 0), (Field.CONCLUSION, len(item.text))]
    return [*said, (Field.FILES, length)]
