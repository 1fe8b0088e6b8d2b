"""A folder that vanishes as a whole may only be unmounted, or no longer the one in use. Its files are not removed.

They are hidden on this machine, and stay on the others, until the folder is back or the user decides. Meanwhile
changes and erasures apply to their text in the log, and a file that turns up is merged with that.
"""

import posixpath
from collections.abc import Container, Mapping, Set
from pathlib import Path

from lorebook.base import paths
from lorebook.base.files import write_text
from lorebook.personas import revisions
from lorebook.personas.merging import erasable_hashes, merge, outline, without
from lorebook.store.kinds.notes import NOTE_MISSING, Absence, is_missing
from lorebook.store.log.events import Draft, Event
from lorebook.store.state.rows import ItemRow
from lorebook.store.store import Store


def vanished(
    folder: Path,
    recorded: Mapping[str, str],
    on_disk: Set[str],
    changed: Mapping[str, str],
    *,
    is_other_folder: bool | None,
) -> set[str]:
    """Those of the `recorded` files that went with their folder. `changed` has the texts that were just read.

    A persona that is made anew has sample files in place of its own. `is_other_folder` is None if that is unknown.
    """
    own = {path for path, text in recorded.items() if text not in revisions.samples()}
    lost = {path for path in own if path not in on_disk or changed.get(path) in revisions.samples()}
    if is_other_folder or (is_other_folder is None and lost == own and len(lost) > 1):
        return lost
    # A folder that was renamed has its files under other names.
    moved = {text for path, text in changed.items() if path not in recorded}
    gone = {path for path in recorded.keys() - on_disk if recorded[path] not in moved}

    def has_vanished(parent: str) -> bool:
        inside = {path for path in recorded if path.startswith(f"{parent}/")}
        # A drive that is not mounted leaves an empty folder.
        return not (folder / parent).is_dir() or (inside <= gone and len(inside) > 1)

    parents = set(filter(has_vanished, {posixpath.dirname(path) for path in gone} - {""}))
    return {path for path in gone if posixpath.dirname(path) in parents or _cannot_be_here(folder, path, recorded)}


def _cannot_be_here(folder: Path, path: str, recorded: Container[str]) -> bool:
    """Another system's backup may have a name that is forbidden here, or two that differ only in letter case."""
    if not paths.is_valid_here(path):
        return True
    return (other := paths.spelled_on_disk(str(folder), path)) != path and other in recorded


def gone(history: list[Event]) -> list[Draft]:
    text = revisions.logged(history)["text"]
    lines = outline(text)
    absence = Absence(outline=lines, inside=erasable_hashes(text)[len(lines) :])
    return [*revisions.completed(history), NOTE_MISSING.draft([history[0].refs[0]], absence)]


def again(history: list[Event]) -> list[Draft]:
    """What must follow a new revision of a missing file, which would otherwise count as found."""
    history = sorted(history)
    return [NOTE_MISSING.draft([history[0].refs[0]], NOTE_MISSING.bodies(history)[-1])] if is_missing(history) else []


def merged(history: list[Event], found: str, known: "revisions.Revisions") -> str:
    """A file with few of the lines that the missing one had is a new one in its place, and so removes nothing."""
    absence, logged = NOTE_MISSING.bodies(history)[-1], known.text()
    # A template has the headings too.
    headings = outline("\n".join(line for line in found.split("\n") if line.startswith("#")))
    before = set(absence["outline"]).difference(headings)
    is_the_same_file = 2 * len(before.intersection(outline(found))) > len(before)
    if known.erased:
        found = without(
            found, {*absence["inside"], *(() if is_the_same_file else before)} - set(erasable_hashes(logged))
        )
    return merge(absence["outline"] if is_the_same_file else None, logged, found).text.strip()


def is_awaited(history: list[Event]) -> bool:
    """Whether a file is missing and has not been removed meanwhile. If it was, it is removed when it turns up."""
    return is_missing(history) and bool(revisions.Revisions(history[0].refs[0], history).text())


def listed(store: Store, persona: str) -> list[ItemRow]:
    notes = store.items.find(persona=persona, kind="note", origin="file", state=("superseded", "retracted"))
    histories = store.log.about([note.id for note in notes], store.log.head())
    return [note for note in notes if is_awaited(histories[note.id])]


def remove(store: Store, persona: str) -> None:
    """Record the missing files as removed, which the other machines will follow."""
    with store.write() as drafts:
        histories = store.log.about([note.id for note in listed(store, persona)], store.log.head())
        drafts += (revisions.Revisions(note, history).removed() for note, history in histories.items())


def write_again(store: Store, persona: str, folder: Path) -> None:
    """Write the missing files as the log has them, which is without their secrets."""
    for note in listed(store, persona):
        if note.text and not paths.obstacle(folder, str(note.ref)):
            write_text(folder / str(note.ref), f"{note.text}\n")
