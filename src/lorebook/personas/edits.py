"""Edits to a persona's files that an agent was asked to make.

An edit is logged first and applied afterwards by the next process to run, so that a crash cannot separate it from the
entries that were logged with it.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lorebook.base.errors import Refused
from lorebook.base.files import read_text_or_empty, rewrite, write_text
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import clean_note
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.kinds.notes import EDIT_ASKED, EDIT_MADE, EDIT_UNDONE
from lorebook.store.log.events import Draft
from lorebook.store.state.rows import Edit
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.personas import secret_lines


def request(edit: str, persona: str, path: str, text: str, sources: tuple[str, ...], *, appends: bool) -> Draft:
    return EDIT_ASKED.draft([edit], {"persona": persona, "path": path, "appends": appends, "text": text}, sources)


def apply_pending(store: Store, persona: str, folder: Path) -> None:
    if not store.table(Edit).first(persona=persona, stage="asked"):
        return
    with store.write() as drafts:
        for edit in store.table(Edit).find(persona=persona, stage="asked"):
            # A file that cannot be written now is retried later, and does not block the other edits.
            with suppress(OSError):
                _apply(edit, folder)
                drafts.append(EDIT_MADE.draft([edit.target], {}))


def _apply(edit: Edit, folder: Path) -> None:
    file, backup = folder / edit.path, _undo_file(folder, edit)
    old = read_text_or_empty(file)
    if not edit.appends:
        if not backup.exists():
            write_text(backup, old)
        replace_text(file, f"{edit.text}\n")
    elif not old:
        write_text(file, f"{edit.text}\n")
    elif not old.endswith(f"{edit.text}\n"):
        rewrite(file, lambda text: text.rstrip() + _with_line_ends_of(text, f"\n\n{edit.text}\n"))


def overwrite(file: Path, text: str) -> None:
    """Replace an existing file's text, keeping its line ends, its byte order mark and its encoding."""
    rewrite(file, lambda old: "\ufeff" * old.startswith("\ufeff") + _with_line_ends_of(old, text))


def replace_text(file: Path, text: str) -> None:
    """Like `overwrite`, but create a missing file, and switch to UTF-8 if its encoding lacks a character."""
    with suppress(FileNotFoundError):
        overwrite(file, text)
        if read_text_or_empty(file) == text:
            return
        # Its encoding lacks a character, so it becomes UTF-8. Line ends read the same in every 8-bit encoding.
        text = _with_line_ends_of(file.read_bytes().decode("latin-1"), text)
    write_text(file, text)


def _with_line_ends_of(text: str, addition: str) -> str:
    return re.sub(r"\r?\n", "\r\n", addition) if "\r\n" in text else addition


def undo(store: Store, view: View, folder: Path, name: str) -> str | None:
    """Undo the edit with this id and return its path, or None if there is no such edit."""
    with store.write() as drafts:
        edit = store.table(Edit).first(target=name, persona=view.persona, stage="made")
        if PERSONAL not in view.reads or not edit:
            return None
        file, current = folder / edit.path, read_text_or_empty(folder / edit.path)
        if not (f"{edit.text}\n" in current if edit.appends else current == f"{edit.text}\n"):
            earlier = "" if edit.appends else f"; the earlier text is in {_undo_file(folder, edit)}"
            raise Refused(f"{file} has changed since then{earlier}. Edit it by hand.")
        if edit.appends:
            rewrite(file, lambda text: _without_last(text, f"{edit.text}\n"))
        else:
            replace_text(file, read_text_or_empty(_undo_file(folder, edit)))
        drafts.append(EDIT_UNDONE.draft([edit.target], {}))
    return edit.path


def erase_lines(store: Store, persona: str, folder: Path, path: str, lines: Collection[str]) -> list[str]:
    """Remove lines from the undo copies of a file, and return the ids of the edits that contain one of them.

    Those edits must be erased too. Edits do not sync, so an erasure made on another machine cannot name them.
    """

    def without(text: str) -> str:
        return secret_lines.without_lines(text, lambda line: clean_note(line) in lines)

    edits = store.table(Edit).find(persona=persona, path=path)
    for edit in edits:
        with suppress(FileNotFoundError):
            rewrite(_undo_file(folder, edit), without)
    return [edit.target for edit in edits if without(edit.text) != edit.text]


def _without_last(text: str, addition: str) -> str:
    before, found, after = text.rpartition(_with_line_ends_of(text, addition))
    return before.removesuffix(_with_line_ends_of(text, "\n")) + after if found else text


def _undo_file(folder: Path, edit: Edit) -> Path:
    # The log has the old text only in redacted form, and undoing must give back the user's own.
    return folder / ".undo" / f"{edit.target}.txt"
