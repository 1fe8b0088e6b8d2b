"""Memory Crystal's database."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from lorebook.base.files import read_text_or_empty
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.values.items import EntryType
from lorebook.capture import pauses
from lorebook.capture.importers.databases import DatabaseImporter, DatabaseReader
from lorebook.store.kinds.items import ITEM_FORGOTTEN, forgotten

ENTRY_TYPES: dict[str, EntryType] = {"preference": "preference", "opinion": "preference", "event": "event"}
_OVERLAP = 40
"""The fewest characters by which the chunks of one long text overlap."""


class Crystal(DatabaseImporter):
    name = "crystal"
    tables = ("memories", "chunks", "source_collections")
    signature_columns = frozenset(("text", "category", "source_ids", "status"))

    def take(self, reading: DatabaseReader) -> None:
        job = reading.job
        reading.each(reading.rows("memories"), partial(_import_memory, reading))
        reading.each(_rejoined(reading.rows("chunks")), partial(_import_chunk, reading))
        for row in reading.rows("source_collections"):
            folder = row.get("root_path")
            job.tally.warn(f"Crystal indexed the files in {folder}. `lorebook source add` does that here.")
        if any(reading.path.with_name("lance").glob("*")):
            job.tally.warn(
                "Crystal's first releases kept text only in lance/, which is not read. "
                "Run its `migrate-db` first if chats are missing."
            )
        job.flush()
        # Pause only when something was added, or every repeated import would undo the user's `resume`.
        if _is_private(reading.path) and (job.tally.added or job.tally.entries):
            job.tally.warn("Crystal's private mode is on, so capture is paused here too. `lorebook resume` ends that.")
            if not job.dry_run:
                pauses.set_paused(job.store, True)


def _import_memory(reading: DatabaseReader, row: Row) -> None:
    ref, job = f"crystal:{row['id']}", reading.job
    if row["status"] == "active":
        return reading.entry(ref, ENTRY_TYPES.get(row["category"], "fact"), row["text"], row["created_at"])
    # An earlier import may have brought it, or an older copy may yet. It is not the job's, so no undo revives it.
    id, log = reading.entry_id(ref, row["created_at"]), job.store.log
    with job.store.write() as drafts:
        if not (job.dry_run or any(event.kind == ITEM_FORGOTTEN for event in log.history(id))):
            drafts.append(forgotten(id))
    return job.tally.skip("forgotten")


def _import_chunk(reading: DatabaseReader, row: Row) -> None:
    """A `manual` chunk repeats a memory, and outlives its forgetting, so it is never read."""
    kind, source, job = row["source_type"], row["source_id"], reading.job
    if kind == "conversation":
        session = source.removeprefix("cc:").removeprefix("oc:")
        if job.store.items.first(session=session, origin=("hook", "transcript")):
            job.tally.skip("in a session that is here whole, from its transcript")
        else:
            reading.message(row["id"], source, row["role"], row["text"], row["created_at"])
    elif kind == "journal":
        reading.note(f"{source}/{row['id']}", row["text"], row["created_at"])
    elif kind != "manual":
        job.tally.skip("piece of an indexed file")


def _rejoined(chunks: Iterable[Row]) -> Iterator[Row]:
    """Long text was cut into overlapping pieces, which are joined again."""
    last: Row | None = None
    for chunk in chunks:
        text = str(chunk["text"])
        if last and all(last[key] == chunk[key] for key in ("source_id", "role")) and len(text) > _OVERLAP:
            at = last["text"].rfind(text[:_OVERLAP], -1000)
            if at > 0 and text.startswith(last["text"][at:]):
                last["text"] = last["text"][:at] + text
                continue
        if last:
            yield last
        last = chunk | {"text": text}
    if last:
        yield last


def _is_private(database: Path) -> bool:
    top = database.absolute().parent
    for folder in (top, top.parent / "state", top.parent / "memory"):
        with suppress(OSError, *WRONG_SHAPE):
            return json.loads(read_text_or_empty(folder / "memory-capture-state.json")).get("enabled") is False
    return False
