"""Carrying an erasure out. The files that can only be cleaned by their words come first, while those are known."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from pathlib import Path

from lorebook.base.errors import NotFound, Refused
from lorebook.base.files import rewrite, text_if_any
from lorebook.base.ids import CITED
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip
from lorebook.base.values.items import PROFILE_FILES, note_id
from lorebook.base.values.views import View
from lorebook.capture import inbox
from lorebook.core import Core
from lorebook.personas import generated_blocks
from lorebook.personas.notes import revisions_of
from lorebook.personas.promotion import is_promotion
from lorebook.personas.secret_lines import without_lines
from lorebook.replication.erasure import remaining_copies
from lorebook.replication.erasure.planning import Mention, Plan, plan
from lorebook.replication.erasure.repeats import Echoes
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.store import file_cache
from lorebook.store.kinds.items import ITEMS_ERASED, erasures
from lorebook.store.kinds.notes import NOTE_REVISED
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import barred

_ESCAPES = re.compile(r'(?:\\u[0-9a-f]{4}|\\[nrt"\\])+')
_A_TURN = 10_000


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
    core.settle_everything()
    try:
        found = plan(core.store, view, name, with_repeats=with_repeats)
    except NotFound:
        # Whoever asks again after a crash is told that it is erased already, which has to be true of every file.
        scrub(core)
        raise
    ids = {one.id for one in found.items}
    if at_most is not None and len(ids) > at_most:
        raise Refused(f"This would now erase {len(ids):,} items, and not {at_most:,}. Look at its preview again.")

    def file_of(note: Mention) -> Path:
        return core.personas.folder / note.persona / (note.ref or "")

    def text_of(note: Mention) -> str:
        return generated_blocks.users_own(text_if_any(file_of(note)))

    def cut_from(note: Mention) -> list[str]:
        may_cut, lines = with_repeats and note.is_in(view), text_of(note).splitlines()
        return [line for line in lines if is_promotion(line, ids) or (may_cut and found.echoes.are_in(line))]

    notes = {one: lines for one in found.repeats if one.is_file and (lines := cut_from(one))}
    rest = {one: clean(_without(lines, text_of(one))) for one, lines in notes.items()}
    repeats = [one for one in found.repeats if one not in notes or found.echoes.are_in(rest[one])]
    cuts = {file_of(one): lines for one, lines in notes.items()}
    for file in (Path(core.home.path("trace.jsonl")), *core.personas.folder.glob("*/.undo/*.txt")):
        if lines := _repeating(found.echoes, text_if_any(file).splitlines()):
            cuts[file] = lines
    rejected = [Path(path) for path in inbox.rejected(core.home) if found.echoes.are_in(_unescaped(text_if_any(path)))]
    hidden = dict(found.hidden + Counter({"unreadable record of a hook": len(rejected)}))
    shown = {str(file): list(map(_shown, lines)) for file, lines in cuts.items()}
    named = {file_of(one) for one in (*found.items, *repeats) if one.is_file}
    left = [
        *remaining_copies.unrecorded(core, found, cuts, named),
        *remaining_copies.elsewhere(core, found, changes_files=bool(notes)),
    ]
    report = Erasure(not dry_run, found.items, shown, hidden, repeats, left)
    if not dry_run:
        for file, lines in cuts.items():
            rewrite(file, partial(_without, lines))
        for file in (*rejected, *(file_of(one) for one in found.items if one.is_file)):
            file.unlink(missing_ok=True)
        # Recorded before the older revisions go, while it can be told where the remaining lines began.
        core.settle_everything()
        _log(core, found, shortened=[one.id for one in notes])
        file_cache.reset_stamps(core.store)
        core.settle_everything()
        scrub(core)
    return report


def withdraw_promotions(core: Core) -> None:
    """Erase the lines that were promoted on one machine from an entry that was erased on another."""
    store = core.store

    def promoted(text: str) -> list[str]:
        erased = store.log.erased(CITED.findall(text))
        return [line for line in text.splitlines() if is_promotion(line, erased)]

    for persona, name in product(core.personas.ids(), PROFILE_FILES):
        if lines := promoted(generated_blocks.users_own(text_if_any(file := core.personas.folder / persona / name))):
            rewrite(file, partial(_without, lines))
            core.settle(persona)
            with store.write() as drafts:
                revisions = revisions_of(store, note_id(persona, name)).events.values()
                holding = [one.id for one in revisions if one.body and promoted(one.body["text"])]
                drafts += erasures(ITEMS_ERASED, holding)


def barring_stand_ins(core: Core, ids: Sequence[str]) -> list[Draft]:
    """A provisional message has another id in its transcript, so its turn is barred by its time."""
    stand_ins = core.store.items.find(id=ids, provisional=True)
    turns = {(row.session, row.time) for row in stand_ins if row.state != "superseded"}
    return [
        draft for session, time in sorted(turns) for draft in barred(f"session:{session}", time - _A_TURN, time + 1)
    ]


def _log(core: Core, found: Plan, shortened: list[str]) -> None:
    store = core.store
    with store.write() as drafts:
        # A note's id stands for its path, which may be used again. So its revisions are erased, one by one.
        notes = [one.id for one in found.items if one.is_file]
        histories = store.log.about(notes, store.log.head()).values()
        events = {event.id for history in histories for event in history if event.kind == NOTE_REVISED}
        events.update(event for note in shortened for event in found.revisions[note])
        items = [one.id for one in found.items if not one.is_file]
        drafts += (draft for session in sorted(found.sessions) for draft in barred(f"session:{session}"))
        drafts += barring_stand_ins(core, items)
        drafts += (revisions_of(store, note).removed() for note in notes)
        drafts += erasures(ITEMS_ERASED, sorted({*items, *found.events} - events))
        # Apart, because on another machine these wait for the revision that follows them.
        drafts += erasures(ITEMS_ERASED, sorted(events))


def _repeating(echoes: Echoes, lines: list[str]) -> list[str]:
    """Also two that do so only together, as wrapped text does."""
    alone = [line for line in lines if echoes.are_in(_unescaped(line))]
    pairs = (pair for pair in pairwise(lines) if all(line and line not in alone for line in pair))
    return [*alone, *dict.fromkeys(line for pair in pairs if echoes.are_in(" ".join(pair)) for line in pair)]


def _shown(line: str) -> str:
    redacted = clean(line)
    return clip(redacted, 200) + " (with its secret or private part)" * (redacted != line.strip())


def _without(lines: list[str], text: str) -> str:
    return without_lines(text, lines.__contains__)


def _unescaped(text: str) -> str:
    """JSON that may be broken, with its escapes read."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"').encode(errors="replace").decode(), text)
