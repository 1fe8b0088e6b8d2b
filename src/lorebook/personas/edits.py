"""Changes to a persona's files that an agent was told to make.

A change is logged first and made afterwards, by whoever comes next, so that a crash cannot separate it from
the entries that it came with.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lorebook.base.errors import Refused
from lorebook.base.files import rewrite, text_if_any, write_text
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import clean
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.kinds.notes import EDIT_ASKED, EDIT_MADE, EDIT_UNDONE
from lorebook.store.log.events import Draft
from lorebook.store.state.rows import Edit
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.personas import secret_lines


def ask(edit: str, persona: str, path: str, text: str, sources: tuple[str, ...], *, appends: bool) -> Draft:
    return EDIT_ASKED.draft([edit], {"persona": persona, "path": path, "appends": appends, "text": text}, sources)


def make_waiting(store: Store, persona: str, folder: Path) -> None:
    if not store.table(Edit).first(persona=persona, stage="asked"):
        return
    with store.write() as drafts:
        for edit in store.table(Edit).find(persona=persona, stage="asked"):
            # A file that cannot be written now is tried again later, and holds up no other.
            with suppress(OSError):
                _make(edit, folder)
                drafts.append(EDIT_MADE.draft([edit.target], {}))


def _make(edit: Edit, folder: Path) -> None:
    file, backup = folder / edit.path, _backup(folder, edit)
    old = text_if_any(file)
    if not edit.appends:
        if not backup.exists():
            write_text(backup, old)
        replace_text(file, f"{edit.text}\n")
    elif not old:
        write_text(file, f"{edit.text}\n")
    elif not old.endswith(f"{edit.text}\n"):
        rewrite(file, lambda text: text.rstrip() + _as_in(text, f"\n\n{edit.text}\n"))


def overwrite(file: Path, text: str) -> None:
    """Give a file that exists another text, with the line ends, the byte order mark and the encoding that it has."""
    rewrite(file, lambda old: "\ufeff" * old.startswith("\ufeff") + _as_in(old, text))


def replace_text(file: Path, text: str) -> None:
    """The file keeps its line ends, its byte order mark and, if that has all the characters, its encoding."""
    with suppress(FileNotFoundError):
        overwrite(file, text)
        if text_if_any(file) == text:
            return
        # Its encoding lacks a character, so it becomes UTF-8. Line ends read the same in every 8-bit encoding.
        text = _as_in(file.read_bytes().decode("latin-1"), text)
    write_text(file, text)


def _as_in(text: str, addition: str) -> str:
    return re.sub(r"\r?\n", "\r\n", addition) if "\r\n" in text else addition


def undo(store: Store, view: View, folder: Path, name: str) -> str | None:
    """Take back the edit of this id and return its path, or None if there is no such edit."""
    with store.write() as drafts:
        edit = store.table(Edit).first(target=name, persona=view.persona, stage="made")
        if PERSONAL not in view.reads or not edit:
            return None
        file, now = folder / edit.path, text_if_any(folder / edit.path)
        if not (f"{edit.text}\n" in now if edit.appends else now == f"{edit.text}\n"):
            earlier = "" if edit.appends else f"; the earlier text is in {_backup(folder, edit)}"
            raise Refused(f"{file} has changed since then{earlier}. Edit it by hand.")
        if edit.appends:
            rewrite(file, lambda text: _without_last(text, f"{edit.text}\n"))
        else:
            replace_text(file, text_if_any(_backup(folder, edit)))
        drafts.append(EDIT_UNDONE.draft([edit.target], {}))
    return edit.path


def erase_lines(store: Store, persona: str, folder: Path, path: str, lines: Collection[str]) -> list[str]:
    """Take lines out of what would undo a file's edits, and return the edits that have to be erased for saying one.

    Edits stay on their machine, so an erasure that was made on another cannot name them.
    """

    def without(text: str) -> str:
        return secret_lines.without_lines(text, lambda line: clean(line) in lines)

    edits = store.table(Edit).find(persona=persona, path=path)
    for edit in edits:
        with suppress(FileNotFoundError):
            rewrite(_backup(folder, edit), without)
    return [edit.target for edit in edits if without(edit.text) != edit.text]


def _without_last(text: str, addition: str) -> str:
    before, found, after = text.rpartition(_as_in(text, addition))
    return before.removesuffix(_as_in(text, "\n")) + after if found else text


def _backup(folder: Path, edit: Edit) -> Path:
    # The log has the old text only in redacted form, and undoing must give back the user's own.
    return folder / ".undo" / f"{edit.target}.txt"
