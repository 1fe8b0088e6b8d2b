"""Promoting an entry to the profile, which is part of every briefing."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.files import read_text_or_empty, rewrite
from lorebook.base.ids import CITED, new_id
from lorebook.base.redaction import clean_note
from lorebook.base.values.formatting import escape_markers
from lorebook.base.values.items import PROFILE_FILES, Item, note_id
from lorebook.base.values.views import PERSONAL, View
from lorebook.personas import edits
from lorebook.personas.notes import record_notes
from lorebook.personas.secret_lines import is_left_open, without_lines
from lorebook.store.kinds.entries import ENTRY_UNDONE, ENTRY_WRITTEN
from lorebook.store.memory.entries import current_entry
from lorebook.store.reader import Reader
from lorebook.store.state.rows import ItemRow, Link
from lorebook.store.store import Store

_PROMOTED = re.compile(rf"(?m)^- .*{CITED.pattern}[^\S\n]*$")


@dataclass(frozen=True)
class Promoted:
    """`line` is as it was read back. `edit` is the id that undoes it, or None if the line was there already."""

    file: Path
    line: str
    edit: str | None


def promote(store: Store, view: View, folder: Path, name: str, file: str) -> Promoted:
    if file not in PROFILE_FILES:
        raise InvalidInput(f"{file!r} is not part of the profile. Choose from: {', '.join(PROFILE_FILES)}.")
    if not view.may_write(PERSONAL):
        raise Refused(f"From {view.domain}, the profile cannot be changed. Leave out --domain, and add --all.")

    def read_back() -> str | None:
        lines = Reader(store.database, view).persona_files().get(file, "").splitlines()
        return next((line for line in lines if line.endswith(f"[{entry.id}]")), None)

    with store.write() as drafts:
        entry = current_entry(store, view, name)
        if entry.state == "candidate":
            raise Refused(f"[{entry.id}] is only a candidate. Run `lorebook review accept {entry.id}` first.")
        if read_back() is None:
            if is_left_open(read_text_or_empty(folder / file)):
                raise Refused(f"{folder / file} ends inside <private>, which would hide the line. Close that tag.")
            drafts.append(edits.request(new_id(), view.persona, file, _line_of(entry), (entry.id,), appends=True))
    record_notes(store, view.persona, folder)
    if (found := read_back()) is None:
        raise Unavailable(f"The line could not be read back from {folder / file}. Check that the file can be written.")
    return Promoted(folder / file, found, drafts[0].refs[0] if drafts else None)


def follow_entries(store: Store, persona: str, folder: Path) -> bool:
    """Have each promoted line say what its entry says now, or go. Returns whether a file changed.

    This is done whenever the files are recorded, so it also reaches a line that a sync or a restore has brought.
    """
    is_changed = False
    for note in store.items.find(id=[note_id(persona, name) for name in PROFILE_FILES], state="active"):
        rows = [row for row in store.items.find(id=promoted_in(note.text), kind="entry") if not _holds(row)]
        if outdated := {row.id: _present_form(store, row) for row in rows if _is_restated(row, note.text)}:
            with suppress(OSError):  # The line stays until the file can be written.
                is_changed |= rewrite(folder / str(note.ref), partial(_updated, outdated))
    return is_changed


def _holds(entry: ItemRow) -> bool:
    return entry.state == "active" and entry.closed is None


def _is_restated(entry: ItemRow, text: str) -> bool:
    """A line that is mostly the user's own words only cites its entry, and stays unless that was forgotten."""
    said = set(re.findall(r"\w+", f"{entry.text.casefold()} {entry.id}"))
    lines = [set(re.findall(r"\w+", line.casefold())) for line in text.splitlines() if is_promotion(line, [entry.id])]
    return not entry.text or all(2 * len(words & said) > len(words) for words in lines)


def _present_form(store: Store, entry: ItemRow) -> ItemRow | None:
    """The entry that has replaced this one, or that this one had replaced before it was undone."""
    seen = {entry.id}
    while not _holds(entry):
        history = store.log.history(entry.id)
        others = [link.other for link in store.table(Link).find(target=entry.id, relation="replaced_by")]
        if ENTRY_UNDONE.events(history, entry.id):
            others = [id for body in ENTRY_WRITTEN.bodies(history, entry.id) for id in body.get("replaces", ())]
        elif entry.state != "superseded":
            return None
        # Every project reads the profile, so only the user can bring a project's words into it.
        rows = [
            row
            for row in store.items.find(id=set(others) - seen)
            if row.domain == PERSONAL or row.origin == "user" or not entry.text
        ]
        if not rows:
            return None
        seen.add((entry := rows[-1]).id)
    return entry


def _updated(outdated: Mapping[str, ItemRow | None], text: str) -> str:
    """A line to which secrets were added is not reworded."""

    def reworded(line: str) -> str:
        words, found = line.rstrip(), _PROMOTED.match(line)
        entry = outdated.get(found[1]) if found and clean_note(line) == words else None
        return _line_of(entry) + line[len(words) :] if entry else line

    gone = [id for id, entry in outdated.items() if entry is None]
    return without_lines("".join(map(reworded, text.splitlines(keepends=True))), lambda line: is_promotion(line, gone))


def _line_of(entry: Item | ItemRow) -> str:
    return escape_markers(f"- {' '.join(entry.text.split())} [{entry.id}]")


def promoted_in(text: str) -> list[str]:
    """The ids of the entries whose lines a text has."""
    return _PROMOTED.findall(text)


def is_promotion(line: str, entries: Collection[str]) -> bool:
    """Whether a line is one that `promote` wrote for any of these entries."""
    return (found := _PROMOTED.match(line)) is not None and found[1] in entries
