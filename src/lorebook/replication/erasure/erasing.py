"""Carrying out an erasure. Files that must be searched for the text are cleaned first, while it is still known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import system
from lorebook.base.errors import NotFound, Refused, Unavailable
from lorebook.base.files import read_text_or_empty
from lorebook.base.redaction import clean_note
from lorebook.base.values.formatting import clip
from lorebook.base.values.items import PROFILE_FILES, note_id
from lorebook.base.values.views import View
from lorebook.capture import inbox
from lorebook.capture.recording import SAME_MOMENT
from lorebook.core import Core
from lorebook.personas import generated_blocks, missing_files, revisions
from lorebook.personas.notes import revisions_of
from lorebook.personas.promotion import is_promotion, promoted_in
from lorebook.personas.secret_lines import without_lines
from lorebook.replication.erasure import remaining_copies, text_copies
from lorebook.replication.erasure.planning import Mention, Plan, plan
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.store import file_cache
from lorebook.store.database import storage_errors
from lorebook.store.kinds.items import ITEMS_ERASED, erasures
from lorebook.store.kinds.notes import NOTE_REVISED
from lorebook.store.log.events import Draft, Event
from lorebook.store.memory.entries import block_backfill, erased_turns_scope

_TURN_MILLISECONDS = 10_000


@dataclass(frozen=True)
class Erasure:
    """What an erasure takes, or would take.

    `lines` are those that it takes from each of the persona's files; a note that is among the `items` loses its
    file. `hidden` counts what no door shows, and goes too. `repeats` say the same and stay. `copies` are not
    Lorebook's to clean.
    """

    done: bool
    items: list[Mention]
    lines: dict[str, list[str]]
    hidden: dict[str, int]
    repeats: list[Mention]
    copies: list[str]


def erase(
    core: Core, view: View, name: str, *, with_repeats: bool, dry_run: bool, at_most: int | None = None
) -> Erasure:
    core.ingest_all_pending()
    try:
        planned = plan(core.store, view, name, with_repeats=with_repeats)
    except NotFound:
        # A retry after a crash is told that the item is already erased, so that must be true of every file.
        _finish(core)
        raise
    ids, is_repeat = {item.id for item in planned.items}, planned.matcher.matches
    if at_most is not None and len(ids) > at_most:
        raise Refused(f"This would now erase {len(ids):,} items, and not {at_most:,}. Look at its preview again.")

    def file_of(note: Mention) -> Path:
        return core.personas.folder / note.persona / (note.ref or "")

    files = [item.id for item in (*planned.items, *planned.repeats) if item.is_file]
    histories = core.store.log.about(files, core.store.log.head())
    missing = {id: sorted(history) for id, history in histories.items() if missing_files.is_awaited(history)}

    def text_of(note: Mention) -> str:
        if note.id in missing:
            return revisions.logged(missing[note.id])["text"]
        return generated_blocks.user_text(read_text_or_empty(file_of(note)))

    def lines_to_cut(note: Mention) -> list[str]:
        may_cut, lines = with_repeats and note.is_in(view), text_of(note).splitlines()
        repeating = set(planned.matcher.repeating(lines) if may_cut else ())
        return [line for line in lines if is_promotion(line, ids) or line in repeating]

    notes = {note: lines for note in planned.repeats if note.is_file and (lines := lines_to_cut(note))}
    rest = {note: clean_note(without_lines(text_of(note), set(lines).__contains__)) for note, lines in notes.items()}
    repeats = [item for item in planned.repeats if item not in notes or is_repeat(rest[item])]
    cuts = {file_of(note): lines for note, lines in notes.items()} | text_copies.repeating_lines(core, planned.matcher)
    rejected = [
        Path(it) for it in inbox.rejected(core.home) if is_repeat(text_copies.unescaped(read_text_or_empty(it)))
    ]
    hidden = dict(planned.hidden + Counter({"unreadable record of a hook": len(rejected)}))
    shown = {str(file): list(map(_preview, lines)) for file, lines in cuts.items()}
    reported = {file_of(item) for item in (*planned.items, *repeats) if item.is_file}
    copies = list(remaining_copies.unrecorded(core, planned, cuts, reported))
    copies += remaining_copies.elsewhere(core, planned, changes_files=bool(notes))
    absent = (item for item in (*planned.items, *notes) if item.id in missing)
    copies += (f"{file_of(item)}, which is missing now, wherever its folder has gone" for item in absent)
    report = Erasure(not dry_run, planned.items, shown, hidden, repeats, copies)
    if not dry_run:
        text_copies.cut({file: lines for file, lines in cuts.items() if file.exists()})
        with core.store.write() as drafts:
            for note in (note for note in notes if note.id in missing):
                drafts += _without_the_lines(missing[note.id], rest[note])
        for file in (*rejected, *(file_of(item) for item in planned.items if item.is_file)):
            system.remove(file)
        # Record the edited files before their old revisions are erased, while each line can still be traced.
        core.ingest_all_pending()
        _log_erasure(core, planned, shortened=[note.id for note in notes])
        file_cache.reset_stamps(core.store)
        core.ingest_all_pending()
        _finish(core)
    return report


def _finish(core: Core) -> None:
    try:
        with storage_errors(core.home.root):
            # A state that was rebuilt since this erasure began has the text too.
            core.refresh()
            scrub(core)
    except Unavailable as error:
        left = "Erased text is gone from memory, but not yet from every file."
        raise Unavailable(f"{left} {error} `lorebook maintain` finishes the erasure.") from error


def withdraw_promotions(core: Core) -> None:
    """Erase the lines that were promoted on one machine from an entry that was erased on another.

    Recording the files takes such a line out of them, and leaves it in their earlier revisions.
    """
    store = core.store
    core.ingest_all_pending()
    with store.write() as drafts:
        notes = [note_id(persona, name) for persona in core.personas.ids() for name in PROFILE_FILES]
        for history in (revisions_of(store, note) for note in notes if store.log.last_stripping()):
            texts = {
                id: event.body["text"] for id, event in history.events.items() if event.body and id not in history.heads
            }
            promoted = {id: promoted_in(text) for id, text in texts.items()}
            erased = store.log.erased(set[str]().union(*promoted.values()))
            drafts += erasures(ITEMS_ERASED, [id for id, entries in promoted.items() if not erased.isdisjoint(entries)])


def bar_provisional_turns(core: Core, ids: Sequence[str]) -> list[Draft]:
    """Keep these turns from being captured again. They are barred by time, as the transcript gives them other ids."""
    messages = core.store.items.find(id=ids, provisional=True)
    # A hook's turn had begun by its time. Another tool, whose copy has a `ref`, may have been ahead of the host.
    turns = {(row.session, row.time, SAME_MOMENT if row.ref else 1) for row in messages if row.state != "superseded"}
    bars = (
        block_backfill(f"session:{session}", time - _TURN_MILLISECONDS, time + lead)
        for session, time, lead in sorted(turns)
    )
    return [draft for drafts in bars for draft in drafts]


def _bar_copies(core: Core, ids: Sequence[str], whole_sessions: set[str]) -> list[Draft]:
    """Keep other tools' copies of these turns out. They know a turn only by its session and its time."""
    messages = core.store.items.find(id=ids, kind="message", origin=("hook", "transcript"))
    moments = {(row.session, row.time) for row in messages if row.session and row.session not in whole_sessions}
    bars = (block_backfill(erased_turns_scope(session), time, time + 1) for session, time in sorted(moments))
    return [draft for drafts in bars for draft in drafts]


def _without_the_lines(history: list[Event], rest: str) -> list[Draft]:
    """A missing file's next revision is made from the log, as there is no file to cut."""
    known = revisions.Revisions(history[0].refs[0], history)
    following = known.revised(revisions.logged(history) | {"text": rest}) if rest else known.removed()
    return [following, *missing_files.again(history)]


def _log_erasure(core: Core, planned: Plan, shortened: list[str]) -> None:
    store = core.store
    with store.write() as drafts:
        # A note's id stands for its path, which may be used again. So its revisions are erased, one by one.
        notes = [item.id for item in planned.items if item.is_file]
        histories = store.log.about(notes, store.log.head()).values()
        events = {event.id for history in histories for event in history if event.kind == NOTE_REVISED}
        events.update(event for note in shortened for event in planned.revisions[note])
        items = [item.id for item in planned.items if not item.is_file]
        drafts += (draft for session in sorted(planned.sessions) for draft in block_backfill(f"session:{session}"))
        drafts += bar_provisional_turns(core, items) + _bar_copies(core, items, planned.sessions)
        drafts += (revisions_of(store, note).removed() for note in notes)
        drafts += (draft for history in histories for draft in missing_files.again(history))
        drafts += erasures(ITEMS_ERASED, sorted({*items, *planned.events} - events))
        # Revisions get separate events, because another machine holds these back until the next revision arrives.
        drafts += erasures(ITEMS_ERASED, sorted(events))


def _preview(line: str) -> str:
    redacted = clean_note(line)
    return clip(redacted, 200) + " (with its secret or private part)" * (redacted != line.strip())
