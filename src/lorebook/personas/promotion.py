"""Promoting an entry to the profile, which is part of every briefing."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.files import read_text_or_empty, rewrite
from lorebook.base.ids import CITED, new_id
from lorebook.base.redaction import clean_note
from lorebook.base.values.formatting import escape_markers
from lorebook.base.values.items import PROFILE_FILES, Item
from lorebook.base.values.views import PERSONAL, View
from lorebook.personas import edits
from lorebook.personas.notes import record_notes
from lorebook.personas.secret_lines import is_left_open, without_lines
from lorebook.store.memory.entries import current_entry
from lorebook.store.reader import Reader
from lorebook.store.store import Store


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


def reword(view: View, folder: Path, old: str, entry: Item) -> None:
    """Replace the line of the `old` entry with that of `entry`. A line to which secrets were added is left alone."""

    def reworded(line: str) -> str:
        text = line.rstrip()
        return _line_of(entry) + line[len(text) :] if is_promotion(line, [old]) and clean_note(line) == text else line

    if view.may_write(PERSONAL) and entry.state == "active":
        _rewrite_profile(folder, lambda text: "".join(map(reworded, text.splitlines(keepends=True))))


def _line_of(entry: Item) -> str:
    return escape_markers(f"- {' '.join(entry.text.split())} [{entry.id}]")


def is_promotion(line: str, entries: Collection[str]) -> bool:
    """Whether a line is one that `promote` wrote for any of these entries."""
    return line.startswith("- ") and (found := CITED.fullmatch(line.rstrip()[-14:])) is not None and found[1] in entries


def demote(store: Store, folder: Path) -> None:
    """Remove the lines of entries that have been forgotten or retracted."""

    def without(text: str) -> str:
        hidden = store.items.ids(id=CITED.findall(text), text="")
        return without_lines(text, lambda line: is_promotion(line, hidden))

    _rewrite_profile(folder, without)


def _rewrite_profile(folder: Path, change: Callable[[str], str]) -> None:
    for file in filter(Path.is_file, (folder / name for name in PROFILE_FILES)):
        rewrite(file, change)
