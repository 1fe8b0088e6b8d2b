"""Carrying an erasure out. The files that can only be cleaned by their words come first, while those are known."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook import hosts
from lorebook.backups import saving
from lorebook.capture import inbox
from lorebook.core import Core
from lorebook.erasure.planning import Mention, Plan, plan
from lorebook.erasure.scrubbing import scrub
from lorebook.files import read_text, rewrite
from lorebook.log.events import Draft, EventKind
from lorebook.memory.entries import barred
from lorebook.model.views import View
from lorebook.personas.notes import distrust_stamps

_ESCAPES = re.compile(r'(?:\\u[0-9a-f]{4}|\\[nrt"\\])+')
_A_TURN = 10_000
_MOST_IN_AN_EVENT = 1_000


@dataclass(frozen=True)
class Erasure:
    """What an erasure takes, or would take.

    `repeats` say the same and stay. `files` are the persona's files that it shortens or deletes. `copies` are
    places that are not Lorebook's to clean.
    """

    done: bool
    items: list[Mention]
    repeats: list[Mention]
    files: list[Path]
    copies: list[str]


def erase(core: Core, view: View, name: str, *, with_repeats: bool, dry_run: bool) -> Erasure:
    core.settle_everything()
    found = plan(core.store, view, name, with_repeats=with_repeats)
    promoted = tuple(f"[{one.id}]" for one in found.items if one.kind == "entry")

    def must_go(line: str) -> bool:
        # A line that ends with an entry's id was written by `promote`, and is that entry's text.
        return found.echoes.are_in(line) if with_repeats else line.rstrip().endswith(promoted)

    def file_of(note: Mention) -> Path:
        return core.personas.folder / note.persona / (note.ref or "")

    deleted = {one.id: file_of(one) for one in found.items if one.kind == "note"}
    notes = {one.id: file_of(one) for one in found.repeats if one.kind == "note"}
    shortened = {id: file for id, file in notes.items() if any(map(must_go, _text(file).splitlines()))}
    cleaned = {id for id, file in shortened.items() if not found.echoes.are_in(_without(must_go)(_text(file)))}
    repeats = [one for one in found.repeats if one.id not in cleaned]
    report = Erasure(
        not dry_run, found.items, repeats, [*deleted.values(), *shortened.values()], [*_copies(core, found)]
    )
    if not dry_run:
        for file in shortened.values():
            rewrite(file, _without(must_go))
        for file in deleted.values():
            file.unlink(missing_ok=True)
        _clean_by_words(core, found)
        _log(core, found, shortened=list(shortened))
        distrust_stamps(core.store)
        core.settle_everything()
        scrub(core)
    return report


def erasures(kind: EventKind, ids: Sequence[str]) -> list[Draft]:
    return [Draft(kind, tuple(ids[at : at + _MOST_IN_AN_EVENT]), {}) for at in range(0, len(ids), _MOST_IN_AN_EVENT)]


def barring_stand_ins(core: Core, ids: Sequence[str]) -> list[Draft]:
    """A provisional message has another id in its transcript, so its turn is barred by its time."""
    turns = core.store.database.rows(
        "SELECT DISTINCT session, time FROM items WHERE id IN (SELECT value FROM json_each(?)) "
        "AND provisional AND state != 'superseded'",
        json.dumps(ids),
    )
    return [
        draft for session, time in sorted(turns) for draft in barred(f"session:{session}", time - _A_TURN, time + 1)
    ]


def _log(core: Core, found: Plan, shortened: list[str]) -> None:
    store = core.store
    with store.write() as drafts:
        # A note's id stands for its path, which may be used again. So its revisions are erased, one by one.
        notes = [one.id for one in found.items if one.kind == "note"]
        histories = store.log.about(notes, store.log.head()).values()
        events = {event.id for history in histories for event in history if event.kind == EventKind.NOTE_REVISED}
        events.update(event for note in shortened for event in found.revisions[note])
        items = [one.id for one in found.items if one.kind != "note"]
        drafts += (draft for session in sorted(found.sessions) for draft in barred(f"session:{session}"))
        drafts += barring_stand_ins(core, items)
        drafts += (Draft(EventKind.NOTE_REMOVED, (note,), {}) for note in notes)
        drafts += erasures(EventKind.ITEMS_ERASED, sorted({*items, *events, *found.events}))


def _clean_by_words(core: Core, found: Plan) -> None:
    for path in map(Path, inbox.rejected(core.home)):
        if found.echoes.are_in(_unescaped(_text(path))):
            path.unlink(missing_ok=True)
    for path in (Path(core.home.path("trace.jsonl")), *core.personas.folder.glob("*/.undo/*.txt")):
        with suppress(FileNotFoundError):
            rewrite(path, _without(lambda line: found.echoes.are_in(_unescaped(line))))


def _copies(core: Core, found: Plan) -> Iterator[str]:
    messages = [one for one in found.items if one.kind == "message"]
    for host, title in hosts.HOSTS.items():
        # Gemini CLI names a transcript after the start of its session's id.
        if sessions := {one.session[:8] for one in messages if one.host == host and one.session}:
            folder = hosts.transcript_folder(host)
            files = [file for file in sorted(folder.rglob("*.json*")) if any(one in file.name for one in sessions)]
            yield from [f"{title}'s transcript {file}" for file in files] or [f"{title}'s transcript, if it has one"]
    if any(one.host is None for one in messages):
        yield "the file that the messages were imported from"
    yield from (f"the backup {path}" for path in saving.elsewhere(core.home) if Path(path).exists())
    for file in sorted(Path(core.home.path("trash")).rglob("*")):
        if file.is_file() and (file.name.startswith("damaged-log") or found.echoes.are_in(_text(file))):
            yield f"{file}, in the trash"
    yield "any export that you saved, and whatever a model's vendor keeps"


def _without(must_go: Callable[[str], bool]) -> Callable[[str], str]:
    return lambda text: "".join(line for line in text.splitlines(keepends=True) if not must_go(line))


def _unescaped(text: str) -> str:
    """JSON that may be broken, with its escapes read."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"').encode(errors="replace").decode(), text)


def _text(file: Path) -> str:
    with suppress(OSError):
        return read_text(file, lenient=True)
    return ""
