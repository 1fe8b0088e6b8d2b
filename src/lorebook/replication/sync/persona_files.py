"""Taking in other machines' revisions of persona files, and the erasures that may reach into them.

The files are written before the events are committed. After a crash between the two, the change is recorded as this
machine's own edit, and merges with itself at the next sync. The other order would record the old file as a new edit.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from lorebook.base import paths
from lorebook.base.errors import Refused
from lorebook.base.files import read_text_or_empty, write_text
from lorebook.base.values.items import PERSONA_FILES, PROFILE_FILES, note_id
from lorebook.core import Core
from lorebook.personas import edits, file_updates, missing_files
from lorebook.personas.merging import CONFLICT_MARK
from lorebook.personas.notes import recorded_files
from lorebook.personas.revisions import KINDS, Revisions
from lorebook.replication.erasure import text_copies
from lorebook.replication.erasure.planning import all_wordings
from lorebook.replication.erasure.repeats import RepeatMatcher
from lorebook.store import file_cache
from lorebook.store.kinds.items import ITEMS_ERASED
from lorebook.store.kinds.notes import NOTE_REVISED, NoteBody
from lorebook.store.log.events import Draft, Event

_PATH = re.compile(rf"{'|'.join(map(re.escape, (*PERSONA_FILES, *PROFILE_FILES)))}|memory(/[^./][^/]*)+\.[mM][dD]")


def concerns_files(event: Event) -> bool:
    return event.kind == ITEMS_ERASED or (event.kind in KINDS and (event.body or {}).get("origin") != "import")


def receive(core: Core, events: Sequence[Event]) -> None:
    """Store events that affect no persona file."""
    with core.store.log.transaction():
        core.store.log.receive(events)
    core.store.state.catch_up()


def ensure_folders(core: Core, personas: Iterable[str]) -> None:
    """Create a folder for each persona whose memory has arrived without any files."""
    for persona in personas:
        # A persona with notes but no folder was deleted here. An empty folder would delete its files everywhere.
        if not core.store.items.first(persona=persona, origin="file"):
            core.personas.ensure(persona)


def personas_of(events: Iterable[Event]) -> set[str]:
    return {event.body["persona"] for event in events if event.body and "persona" in event.body}


def apply(core: Core, events: Sequence[Event], warnings: list[str], *, is_limited: bool) -> set[str]:
    """Apply the revisions and erasures that are ready, and return the ids of the events that must wait."""
    store, arrived = core.store, defaultdict[str, list[Event]](list)
    erasures = [event for event in events if event.kind == ITEMS_ERASED]
    erased = {id for erasure in erasures for id in erasure.refs}
    for event in events:
        if event.kind in KINDS:
            arrived[event.refs[0]].append(event)
    core.ingest_all_pending()
    if items := [row.id for row in store.items.find(id=erased, kind=("message", "entry"))]:
        _cut_from_copies(core, all_wordings(store, items), items)
    with store.write() as drafts:
        notes = {*arrived, *store.log.targets_of(erased, NOTE_REVISED)}
        histories = store.log.about(notes, store.log.head())
        taken: list[Event] = []
        blocked: set[str] = set()
        for note in sorted(notes):
            ours = Revisions(note, histories[note])
            if is_limited and not any(event.body for event in (*histories[note], *arrived[note])):
                taken += arrived[note]  # These have no bodies, and belong to a file outside the remote's scope.
                continue
            try:
                if both := _mergeable(ours, arrived[note], erased):
                    missing = missing_files.again(histories[note])
                    drafts += _merge(core, ours, both, {erasure.replica for erasure in erasures}, missing)
                    taken += (event for event in arrived[note] if event.id in both.events)
                    continue
            except OSError as error:
                warnings.append(
                    f"{error.filename} cannot be written: {error.strerror}. Make it writable, and sync again."
                )
            except Refused as error:
                warnings.append(str(error))
            blocked.update(ours.events)
        taken += (erasure for erasure in erasures if blocked.isdisjoint(erasure.refs))
        store.log.receive(taken)
    return {event.id for event in events} - {event.id for event in taken}


def _cut_from_copies(core: Core, texts: Sequence[str], ids: Sequence[str]) -> None:
    text_copies.cut(text_copies.repeating_lines(core, RepeatMatcher(texts, (), ids)))


def _mergeable(ours: Revisions, arrived: list[Event], erased: set[str]) -> Revisions | None:
    """Our revisions with those that can be merged now, or None if even an erasure has to wait."""
    both = Revisions(ours.note, [*arrived, *ours.events.values()], erased).complete()
    # Which lines were erased is unknown until the revision that follows the erased one has arrived.
    followed = both.ancestry(both.events.keys() - both.erased)
    if not (both.erased - ours.erased) & ours.events.keys() <= followed:
        return None
    return Revisions(ours.note, [*ours.events.values(), *map(both.events.__getitem__, followed)], erased)


def _merge(core: Core, ours: Revisions, both: Revisions, erasers: set[str], missing: list[Draft]) -> list[Draft]:
    """Bring the file up to date, and return the events that say so. One that is `missing` changes only in the log."""
    bodies = NOTE_REVISED.bodies(sorted(both.events.values(), reverse=True))
    if not (body := next(filter(lambda body: _names_valid_file(both.note, body), bodies), None)):
        return []
    persona, path, text = body["persona"], body["ref"], both.text()
    tainted = both.tainted(text)
    erased = both.erased.union(tainted)
    is_erasing = erased != ours.erased
    if not missing:
        _write(core, persona, path, ours.text(), text, is_erasing=is_erasing)
    lines = _erased_lines(ours, both, erased, erasers) if is_erasing else ()
    if lines:
        # In a copy of another file, a short line such as a heading is its own.
        _cut_from_copies(core, sorted(lines), ())
        text_copies.cut({file: list(lines) for file in text_copies.files(core) if file.name.endswith(Path(path).name)})
    edit_ids = edits.erase_lines(core.store, persona, core.personas.folder / persona, path, lines) if lines else []
    drafts = [ITEMS_ERASED.draft((*tainted, *edit_ids), {})] if tainted or edit_ids else []
    # A head with any other text could be erased alone, and that erasure would wait forever for a successor.
    if any(id in erased or both.text([id]) != text for id in both.heads):
        domain, origin, time = body["domain"], body["origin"], body["time"]
        merged = NoteBody(persona=persona, domain=domain, origin=origin, ref=path, time=time, text=text)
        drafts.append(both.revised(merged, is_merge=True) if text else both.removed())
    return drafts + missing


def _erased_lines(ours: Revisions, both: Revisions, erased: Set[str], erasers: Set[str]) -> Set[str]:
    """The lines that were erased. An eraser strips every revision with the text, so lines that it left do not count."""
    kept = (id for id, event in both.events.items() if id not in (both.erased if event.replica in erasers else erased))
    return both.lines(both.erased - ours.erased) - both.lines(kept)


def _names_valid_file(note: str, body: NoteBody) -> bool:
    """Whether a revision's path matches its note and stays inside the persona's folder."""
    persona, path = body["persona"], body["ref"]
    is_inside = re.fullmatch(r"[^./\0][^/\0]*", persona) and _PATH.fullmatch(path) and path.isprintable()
    return bool(is_inside) and note == note_id(persona, path)


def _write(core: Core, persona: str, path: str, old: str, new: str, *, is_erasing: bool) -> None:
    if old != new:
        # The revisions have to wait. Were they logged without their file, that would count as deleted everywhere.
        if not old and (obstacle := paths.obstacle(core.personas.folder, f"{persona}/{path}")):
            raise Refused(f"A file was not written, since {obstacle}. Rename it on the other machine, and sync again.")
        if not (folder := core.personas.folder / persona).exists():
            _restore_folder(core, persona)
        file_updates.update(core.home, folder, path, old, new, is_erasing=is_erasing)
        if (folder / path).exists():
            file_cache.watch(core.store, persona, path)


def conflicts(core: Core, persona: str) -> list[Path]:
    """The files that hold two versions, and those in the trash with secret lines that another machine changed."""
    notes = (path for path, note in recorded_files(core.store, persona).items() if note.state == "active")
    files = (core.personas.folder / persona / path for path in notes)
    displaced = file_updates.displaced_secrets(core.home, persona)
    return [*(file for file in files if CONFLICT_MARK in read_text_or_empty(file)), *displaced]


def _restore_folder(core: Core, persona: str) -> None:
    """Recreate a locally deleted persona with all its files, since missing ones would be deleted everywhere."""
    core.personas.create_bare(persona, None)
    folder = core.personas.folder / persona
    for path, note in recorded_files(core.store, persona).items():
        if note.state == "active" and _PATH.fullmatch(path) and not paths.obstacle(folder, path):
            write_text(folder / path, f"{note.text}\n")
