"""What a set of events means. This is pure: it reads no clock and no settings, and it rejects nothing.

Every event names what it is about, and each such target is folded from its own events alone. A late arrival
therefore costs one refold of its targets, and the order of arrival cannot matter. An event whose body was erased
counts only where its envelope is enough. Each kind's own fold is declared with it, in `store/kinds/`.
"""

from collections.abc import Iterable

from lorebook.store.kinds.capture import IMPORT_UNDONE
from lorebook.store.kinds.items import is_forgotten, item_row
from lorebook.store.kinds.kind import kind_of, text_of
from lorebook.store.log.events import VERSION, Event
from lorebook.store.state.rows import ERASED, UNDONE, ItemRow, Row


def fold(target: str, events: Iterable[Event]) -> list[Row]:
    """The rows of state that one target's events amount to. The first event that has a fold says what it is."""
    history = sorted(event for event in events if event.version <= VERSION)
    undone = {event.refs[0] for event in history if event.kind == IMPORT_UNDONE}
    standing = [event for event in history if (event.body or {}).get("job") not in undone] if undone else history
    origin = UNDONE
    for event in standing:
        if event.refs[0] == target and (fold_kind := kind_of(event).fold):
            if event.body is not None:
                return list(fold_kind(target, standing))
            origin = "forgotten" if is_forgotten(standing) else ERASED
    # An item that is gone keeps a row, which tells the indexes so, and tells an import whether it may come back.
    kind = next(filter(None, (kind_of(event).item for event in history if event.refs[0] == target)), None)
    nothing = {"persona": "", "domain": "", "text": "", "time": 0, "origin": origin}
    return [item_row(target, kind, "retracted", history[0], nothing)] if kind else []


def has_other_text(target: str, events: Iterable[Event], rows: Iterable[Row]) -> bool:
    """Whether a target's events hold text that is not lines of its item, such as a title or an earlier wording."""
    item = next((row for row in rows if type(row) is ItemRow), None)
    lines = "\n".join(filter(None, (item.text, item.description, item.error))) if item else ""
    texts = (text_of(event) for event in events if event.refs[0] == target)
    return any(text and text != lines and f"\n{text}\n" not in f"\n{lines}\n" for text in texts)
