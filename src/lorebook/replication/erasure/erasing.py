"""Carrying out an erasure. Files that must be searched for the text are cleaned first, while it is still known."""

from collections.abc import Sequence
from dataclasses import dataclass

from lorebook.base.errors import NotFound, Unavailable
from lorebook.base.redaction import clean_note
from lorebook.base.values.formatting import clip
from lorebook.base.values.items import PROFILE_FILES, note_id
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.personas import missing_files, revisions
from lorebook.personas.notes import revisions_of
from lorebook.personas.promotion import promoted_in
from lorebook.replication.erasure.planning import Mention, Plan, plan
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.store.kinds.items import ITEMS_ERASED, erasures
from lorebook.store.kinds.notes import NOTE_REVISED
from lorebook.store.log.events import Draft, Event
from lorebook.store.memory.entries import block_backfill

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
        try:
            scrub(core)
        except Unavailable as error:
            left = "It is erased from memory, but not yet from every file."
            raise Unavailable(f"{left} {error} `lorebook maintain` finishes the erasure.") from error
    return report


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
    turns = sorted({(row.session, row.time) for row in messages if row.state != "superseded"})
    bars = (block_backfill(f"session:{session}", time - _TURN_MILLISECONDS, time + 1) for session, time in turns)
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
        drafts += bar_provisional_turns(core, items)
        drafts += (revisions_of(store, note).removed() for note in notes)
        drafts += (draft for history in histories for draft in missing_files.again(history))
        drafts += erasures(ITEMS_ERASED, sorted({*items, *planned.events} - events))
        # Revisions get separate events, because another machine holds these back until the next revision arrives.
        drafts += erasures(ITEMS_ERASED, sorted(events))


def _preview(line: str) -> str:
    redacted = clean_note(line)
    return clip(redacted, 200) + " (with its secret or private part)" * (redacted != line.strip())
