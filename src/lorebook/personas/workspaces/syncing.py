"""Merging USER.md, MEMORY.md and memory/*.md both ways, against what the two sides held after the last sync."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook.base.errors import InvalidInput, NeedsConsent, Unavailable
from lorebook.base.files import read_text_or_empty, write_atomically
from lorebook.base.ids import derived_id
from lorebook.base.locks import Lock
from lorebook.base.redaction import clean_note
from lorebook.base.values.items import PROFILE_FILES, note_id
from lorebook.personas import generated_blocks
from lorebook.personas.merging import CONFLICT, erasable_hashes, merge, outline, without
from lorebook.personas.notes import revisions_of
from lorebook.personas.projections import memory_file
from lorebook.personas.secret_lines import would_expose_secret
from lorebook.personas.workspaces.pairs import Pair
from lorebook.store.store import Store

_ATTEMPTS = 5
_INNER = "#code"
"""After a file's name, this is the key for the lines inside its code blocks."""

Outlines = dict[str, list[str]]


def is_first(store: Store, pair: Pair) -> bool:
    return not _outlines_file(store, pair).exists()


def sync(store: Store, pair: Pair, *, generated: bool, afresh: bool = True, may_delete: bool = False) -> None:
    """With `generated`, the workspace's MEMORY.md gets the generated blocks, which from then on stay current.

    `afresh` and `may_delete` say what it means if one side has lost nearly all its files.
    """
    with Lock(store.home, "workspaces"):
        outlines = _last_outlines(store, pair)
        if emptied := _emptied_side(pair, outlines):
            if afresh:
                outlines = {}
            elif not (may_delete or pair.dry_run):
                raise NeedsConsent(
                    f"Nearly every file is gone from {emptied}. If it is a new folder, add --afresh to fill it again. "
                    "Otherwise the other side's files go to the trash."
                )
        names = {*PROFILE_FILES, *_notes(pair.folder), *_notes(pair.workspace), *_names(outlines)}
        for name in sorted(names - {f"memory/{generated_blocks.FILE}"}):
            try:
                _sync_file(store, pair, name, outlines)
            except (OSError, InvalidInput, Unavailable) as error:
                pair.warnings.append(f"{name} was left as it is: {error}")
        if not pair.dry_run:
            write_atomically(_outlines_file(store, pair), json.dumps(outlines).encode())
        file = _in_workspace(pair, generated_blocks.FILE)
        with suppress(InvalidInput):  # Damaged markers have been reported above.
            is_changed = generated
            if not pair.dry_run:
                is_changed = memory_file.refresh(store, pair.persona, file.parent, add=generated)
            if is_changed and file not in pair.changed:
                pair.changed.append(file)


def _sync_file(store: Store, pair: Pair, name: str, outlines: Outlines) -> None:
    files = pair.folder / name, _in_workspace(pair, name)
    for _ in range(_ATTEMPTS):
        texts, exist = [read_text_or_empty(file) for file in files], [file.exists() for file in files]
        ours, theirs = (generated_blocks.removed(text) if name == generated_blocks.FILE else text for text in texts)
        # A code block merges as a whole, and would bring back a line that was erased from it.
        removed = set(outlines.get(name + _INNER, ())).difference(erasable_hashes(ours))
        merged = merge(outlines.get(name), ours, without(theirs, removed) if removed else theirs)
        # The host writes these files too, and at any time.
        if texts == [read_text_or_empty(file) for file in files]:
            break
    else:
        raise Unavailable("it keeps changing. Sync again in a moment.")
    if merged.text not in (ours, theirs) and would_expose_secret(merged.text, ours, theirs, CONFLICT):
        raise InvalidInput("merging would cut up a secret, which would then be recorded. Merge that part by hand.")
    is_deleted = name in outlines and not all(exist) and not merged.text.strip()
    for file, whole, own, exists in zip(files, texts, (ours, theirs), exist, strict=True):
        if is_deleted and exists and whole == own:
            pair.delete(store.home, file, keeps_copy=not _has_erased_lines(store, note_id(pair.persona, name), own))
        elif outline(own) != outline(merged.text):
            generated = generated_blocks.only(whole) if name == generated_blocks.FILE else ""
            is_mid_line = bool(generated) and merged.text[-1:] not in ("", "\n")
            pair.write(file, merged.text + "\n" * is_mid_line + generated)
    if merged.conflicts:
        pair.conflicts.append(name)
    if merged.text.strip():
        outlines[name] = outline(merged.text)
        outlines[name + _INNER] = erasable_hashes(merged.text)[len(outlines[name]) :]
    else:
        outlines.pop(name, None)
        outlines.pop(name + _INNER, None)


def _has_erased_lines(store: Store, note: str, text: str) -> bool:
    history = revisions_of(store, note)
    lines = {line.strip() for line in clean_note(text).splitlines()} - {""}
    return bool(history.erased) and not lines <= history.lines(history.events)


def _last_outlines(store: Store, pair: Pair) -> Outlines:
    with suppress(FileNotFoundError, ValueError):
        outlines: Outlines = json.loads(_outlines_file(store, pair).read_bytes())
        return outlines
    return {}


def _names(outlines: Outlines) -> list[str]:
    return [name for name in outlines if not name.endswith(_INNER)]


def _emptied_side(pair: Pair, outlines: Outlines) -> Path | None:
    """The side that may have been made anew. The host would have put a USER.md there again."""
    sides = {
        pair.folder: [pair.folder / name for name in _names(outlines)],
        pair.workspace: [_in_workspace(pair, name) for name in _names(outlines)],
    }
    return next((side for side, files in sides.items() if len(files) > 2 > sum(map(Path.exists, files))), None)


def _notes(folder: Path) -> Iterator[str]:
    """What the host generates lies in folders below these, or is hidden."""
    files = filter(Path.is_file, folder.glob("memory/[!.]*.md"))
    return (f"memory/{file.name}" for file in files if file.name != "DREAMS.md")


def _in_workspace(pair: Pair, name: str) -> Path:
    """Nanobot keeps MEMORY.md among the notes."""
    usual, among_notes = pair.workspace / name, pair.workspace / "memory" / name
    return among_notes if name == generated_blocks.FILE and among_notes.is_file() and not usual.exists() else usual


def _outlines_file(store: Store, pair: Pair) -> Path:
    """A folder that is deleted and made again is another one, and starts afresh."""
    folders = pair.folder, pair.workspace
    sides = (str(part) for folder in folders for part in (folder.resolve(), folder.exists() and folder.stat().st_ino))
    return Path(store.home.folder("workspaces"), f"{derived_id(*sides)}.json")
