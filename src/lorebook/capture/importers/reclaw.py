"""Reclaw's log, of either generation, with the subjects and the usage beside it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook.base.errors import InvalidInput
from lorebook.base.ids import former_id, slug
from lorebook.base.jsonl import WRONG_SHAPE, JsonLines, Row
from lorebook.base.redaction import clean
from lorebook.base.times import parse_time
from lorebook.base.values.formatting import clip
from lorebook.base.values.items import SUBJECT_TYPES
from lorebook.capture.importers.folders import json_object
from lorebook.capture.importers.job import FileSample, Job
from lorebook.capture.routing import Place
from lorebook.search.analysis import content_terms
from lorebook.store.kinds.declarations import SUBJECT_DESCRIBED
from lorebook.store.kinds.entries import ENTRY_USED, EntryBody
from lorebook.store.log.events import Draft
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.memory.entries import entry_body

_KEYS = ("timestamp", "id", "type", "status", "subject", "content", "detail", "session", "replaces")
_MOST_USES = 30
_LEAST_OVERLAP = 0.6


class Reclaw:
    name = "reclaw"

    def recognises(self, file: FileSample) -> bool:
        return any({"timestamp", "id", "type", "content", "session"} <= row.keys() for row in file.rows)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        place, lines, entries = job.place(), JsonLines(path), []
        for row in lines:
            try:
                entries.append((former_id(row["id"]), _body(row, place)))
            except (InvalidInput, *WRONG_SHAPE):
                job.tally.skip("invalid line", f"Line {lines.number} of {path} is not one of Reclaw's entries.")
        for number, reason, _ in lines.broken:
            job.tally.skip("invalid line", f"Line {number} of {path} {reason}.")
        # Imported history is appended, so the file is not in order.
        entries.sort(key=lambda entry: entry[1]["time"])
        guesses = dict(_close_open_entries(entries))
        new = job.add_entries(entries)
        for guess in [guesses[id] for id in new if id in guesses][:20]:
            job.tally.warn(guess)
        with job.write() as drafts:
            drafts += [*_subjects(path, place, job), *_uses(path, new)]
        yield 0


def is_projection(folder: Path) -> bool:
    """Whether a folder holds the Markdown that Reclaw generates from the log beside it."""
    log = folder.with_name("log.jsonl")
    return folder.name == "memory" and log.is_file() and Reclaw().recognises(FileSample(log))


def _body(row: Row, place: Place) -> EntryBody:
    detail, is_summary = row.get("detail") or "", row["type"] in ("handoff", "session_summary")
    text = f"{row['content']}\n\n{detail}" if is_summary else row["content"]
    subject = None if row.get("subject") == "unknown" else row.get("subject")
    body = entry_body(place.persona, place.domain, text, row["type"], subject, "import", parse_time(row["timestamp"]))
    body |= {"ref": clean(row["id"]), "session": clean(row["session"])}
    body["reason"] = None if is_summary else clean(detail) or None
    if row.get("status") == "done":
        body["status"] = "done"
    if row.get("replaces"):
        body["replaces"] = [former_id(row["replaces"])]
    if extra := {key: row[key] for key in row.keys() - set(_KEYS)}:
        body["extra"] = json.dumps(extra)
    return body


def _close_open_entries(entries: list[tuple[str, EntryBody]]) -> Iterator[tuple[str, str]]:
    """Reclaw does not record what closed an open entry, so match by subject and words. Yields each guess."""
    waiting: dict[tuple[str | None, str], dict[str, tuple[str, set[str]]]] = {}
    for id, body in entries:
        terms = content_terms(body["text"])
        if body["status"] == "open":
            waiting.setdefault((body["subject"], body["type"]), {})[id] = body["text"], terms
            continue
        closes = "task" if body["status"] == "done" else "question" if body["type"] in ("fact", "decision") else None
        open_entries = waiting.get((body["subject"], closes or ""), {})
        for other, (text, wanted) in list(open_entries.items()):
            if text == body["text"] or len(wanted & terms) >= max(2, _LEAST_OVERLAP * len(wanted)):
                body.setdefault("closes", []).append(other)
                del open_entries[other]
                if text != body["text"]:
                    guess = f"Guessed that {clip(body['text'], 60)!r} closes {clip(text, 60)!r}."
                    yield id, f"{guess} If that is wrong, add it again with `lorebook remember`."


def _subjects(log: Path, place: Place, job: Job) -> Iterator[Draft]:
    known = {row.name for row in declared(job.store.database, place.persona, [place.domain], SUBJECT_DESCRIBED)}
    for name, about in json_object(log.with_name("subjects.json")).items():
        if isinstance(about, dict) and (name := slug(clean(name))) not in (*known, "", "unknown"):
            type = about["type"] if about.get("type") in SUBJECT_TYPES else "topic"
            display = clean(str(about.get("display") or ""))
            yield declare(SUBJECT_DESCRIBED, place.persona, place.domain, name, type, display)


def _uses(log: Path, new: list[str]) -> Iterator[Draft]:
    """Import lookups and citations. Reclaw also counts search hits, which are not uses in Lorebook."""
    wanted = set(new)
    usage = json_object(log.with_name("state.json")).get("eventUsage")
    for name, use in usage.items() if isinstance(usage, dict) else ():
        with suppress(*WRONG_SHAPE):
            count = min(_MOST_USES, use["memoryGetCount"] + use["citationCount"]) * (former_id(name) in wanted)
            yield from [ENTRY_USED.draft((former_id(name),), {"time": parse_time(use["lastAccessAt"])})] * count
