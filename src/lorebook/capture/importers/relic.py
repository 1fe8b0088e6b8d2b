"""A persona of Relic, 0.2 or 0.5: its files, its archive, and how much of that was distilled."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook.base import times
from lorebook.base.files import read_text_or_empty, write_text
from lorebook.base.ids import derived_id
from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.base.settings import Config
from lorebook.base.values.items import PERSONA_FILES, PROFILE_FILES, ROLES, note_id
from lorebook.base.values.turns import Observation
from lorebook.base.values.views import PERSONAL
from lorebook.capture.importers.folders import count_unread, json_object
from lorebook.capture.importers.job import FileSample, Job, text_of_head
from lorebook.capture.routing import Place
from lorebook.personas.folders import METADATA, Personas
from lorebook.personas.notes import time_of
from lorebook.store.kinds.distilling import BATCH_APPLIED, ReceiptBody
from lorebook.store.state.rows import Handled

_COPIED = (*METADATA, *PERSONA_FILES, *PROFILE_FILES, "HEARTBEAT.md")
_SEPARATOR = "\n---\n"
_HEADER = re.compile(r"(\d{4}-\d\d-\d\d) \|(.*)")


class Relic:
    name = "relic"

    def recognises(self, file: FileSample) -> bool:
        """Any two signs will do: a hook writes only an archive, and Relic's settings can put personas anywhere."""
        if not (folder := file.path).is_dir():
            return False
        metadata, archive = json_object(folder / "engram.json"), folder / "archive.md"
        signs = (
            folder.absolute().parent.name == "engrams",
            isinstance(metadata.get("name"), str),
            {"id", "createdAt"} <= (metadata | json_object(folder / "manifest.json")).keys(),
            any((folder / name).is_file() for name in ("SOUL.md", "IDENTITY.md")),
            archive.is_file() and bool(_HEADER.search(text_of_head(FileSample(archive).head))),
        )
        return sum(signs) > 1

    def read(self, path: Path, job: Job) -> Iterator[int]:
        place = Place(job.persona or path.resolve().name, job.domain or PERSONAL)
        job.personas.add(place.persona)
        _copy_files(path, place, job)
        _read_archive(path, place, job)
        count_unread(path, (*_COPIED, "memory", "archive.md", "archive.cursor"), job.tally)
        _suggest_settings(path.absolute().parents[1], job)
        yield 0


def configured_persona_folders(home: Path) -> list[Path]:
    """Where a Relic home's settings put its personas. Its hooks write to the home all the same."""
    with suppress(OSError, RuntimeError, *WRONG_SHAPE):
        folder = Path(json.loads(read_text_or_empty(home / "config.json"))["engramsPath"]).expanduser()
        return [folder] if folder.is_dir() and folder.resolve() != (home / "engrams").resolve() else []
    return []


def _suggest_settings(home: Path, job: Job) -> None:
    """Suggest Relic's settings without applying them, since they would change every project's persona."""
    with suppress(OSError, *WRONG_SHAPE):
        theirs, ours = json.loads(read_text_or_empty(home / "config.json")), Config(job.store.home)
        for key, setting in (("defaultEngram", "default-persona"), ("memoryWindowSize", "memory-window")):
            if (value := theirs.get(key)) and value != ours[setting]:
                job.tally.warn(f"To keep Relic's {key}, run `lorebook config set {setting} {value}`.")


def _copy_files(folder: Path, place: Place, job: Job) -> None:
    target = Personas(job.store.home, Config(job.store.home).personas_folder).folder / place.persona
    for name in [*_COPIED, *(file.relative_to(folder).as_posix() for file in sorted(folder.glob("memory/**/*.md")))]:
        source, file = folder / name, target / name
        if not (text := read_text_or_empty(source)).strip():
            continue
        # A file that was here once, and is gone, was deleted on purpose.
        if not (file.exists() or job.stored(note_id(place.persona, name))):
            job.tally.notes += name not in METADATA
            job.tally.warn(
                f"Relic's files go to {target}. "
                "Undoing the import keeps them, and `lorebook persona delete` removes them."
            )
            if not job.dry_run:
                write_text(file, text)
        elif name not in METADATA and file.exists() and text.strip() not in read_text_or_empty(file):
            job.add_note(str(source.resolve()), f"relic/{place.persona}/{name}", text, time_of(source), place)
            job.tally.warn(f"{file} differs from Relic's, and stays. Relic's text can be searched as a note.")
        else:
            job.tally.already_there += name not in METADATA


def _read_archive(folder: Path, place: Place, job: Job) -> None:
    # Nothing is escaped, so a reply with a `---` line is several pieces. The cursor counts pieces.
    archive = read_text_or_empty(folder / "archive.md")
    pieces = [piece.strip() for piece in f"\n{archive}".split(_SEPARATOR) if piece.strip()]
    cursor = int(count) if (count := read_text_or_empty(folder / "archive.cursor").strip()).isdecimal() else 0
    if cursor > len(pieces):
        problem = f"{folder.name}'s cursor is past the end of its archive"
        job.tally.warn(f"{problem}, so all of that counts as not yet distilled.")
        cursor = 0
    starts = [at for at, piece in enumerate(pieces) if _HEADER.match(piece)]
    if strays := starts[0] if starts else len(pieces):
        job.tally.skip("torn or unknown line", count=strays)
    distilled, last, seen = [], None, Counter[str]()
    for start, end in zip(starts, [*starts[1:], len(pieces)], strict=False):
        turn = _SEPARATOR.join(pieces[start:end])
        # A hook that was wired twice wrote each turn twice in a row. The same words later on are another turn.
        seen[turn] += turn != last
        last = turn
        for message in _messages(folder.resolve().name, turn, seen[turn], job):
            job.add(message, place)
            distilled += [message.id] if end <= cursor else []
    job.flush()
    with job.write() as drafts:
        handled = {row.message for row in job.store.table(Handled).find(message=distilled)}
        if ids := sorted(set(job.store.items.ids(id=distilled)) - handled):
            asserted = dict.fromkeys(ids, "asserted")
            receipt = ReceiptBody(time=times.now(), model="relic", prompt_version=0, entries=[], dispositions=asserted)
            drafts.append(BATCH_APPLIED.draft([derived_id(job.id, *ids)], receipt))


def _messages(engram: str, turn: str, occurrence: int, job: Job) -> Iterator[Observation]:
    """Relic keeps only the day, the prompt's first 80 characters, and the reply."""
    header, _, reply = turn.partition("\n")
    day, _, prompt = header.partition(" |")
    try:
        time = times.parse_time(f"{day}T12:00")
    except ValueError:
        return job.tally.skip("torn or unknown line")
    session = f"relic-{engram}-{day}"
    for role, text in zip(ROLES, (prompt.strip(), reply), strict=True):
        if text:
            id = derived_id("relic", engram, turn, str(occurrence), role)
            yield Observation(
                id=id, origin="import", role=role, text=text, time=time, session=session, time_inferred=True
            )
