"""Running an import from start to finish."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from lorebook import hosts
from lorebook.base.errors import InvalidInput
from lorebook.base.progress import Progress
from lorebook.capture.importers.discovery import ACCEPTED, importable
from lorebook.capture.importers.exports import BROKEN, EMPTY
from lorebook.capture.importers.job import Job
from lorebook.store.kinds.capture import IMPORT_ENDED, ImportCounts

_UNUSABLE = {"invalid line", BROKEN, EMPTY}
_SKIPPED_ON_PURPOSE = re.compile("outside the dates|too short|temporary|forgotten")


@dataclass(frozen=True)
class ImportReport:
    """`files` counts by format, and `skipped` by reason. `added` counts messages. Nothing new makes no `job`."""

    job: str | None
    dry_run: bool
    files: dict[str, int]
    added: int
    notes: int
    entries: int
    updated: int
    already_there: int
    skipped: dict[str, int]
    warnings: list[str]
    actions: int
    left_out: dict[str, int]


def run(job: Job, progress: Progress) -> ImportReport:
    # Every path is checked before the first write, so that a typing mistake changes nothing.
    files = {
        file: importer for path in job.request.paths for file, importer in importable(Path(path), job.tally).items()
    }
    sizes = {file: file.stat().st_size for file in files}
    done, total = 0, sum(sizes.values())
    for file, importer in files.items():
        for count, offset in enumerate(importer.read(file, job)):
            if count % 100 == 0:
                progress("Reading", done + offset, total)
        done += sizes[file]
    job.flush()
    progress("Reading", total, total)
    tally, skipped = job.tally, dict(+job.tally.skipped)
    counts = {
        name: getattr(tally, name) for name in ("added", "notes", "entries", "updated", "already_there", "actions")
    }
    formats = dict(Counter(importer.name for importer in files.values()))
    # A host leaves transcripts in which nothing was said.
    has_transcripts = formats.keys() & set(hosts.NAMES)
    is_useless = skipped.keys() & _UNUSABLE or not (skipped or has_transcripts)
    if files and is_useless and not (any(counts.values()) or any(map(_SKIPPED_ON_PURPOSE.search, skipped))):
        cause = next(iter(tally.warnings), f"There is no message or note in it. {ACCEPTED}")
        raise InvalidInput(f"Nothing was imported. {cause}")
    with_sessions = (host.name for host in hosts.every("history") if not host.has("chats"))
    if job.request.min_messages and (others := formats.keys() - {*with_sessions, *hosts.VENDORS}):
        tally.warn(f"--min-messages does not apply to these formats: {', '.join(sorted(others))}.")
    if job.has_begun and not job.dry_run:
        with job.store.write() as drafts:
            drafts.append(IMPORT_ENDED.draft([job.id], cast("ImportCounts", counts)))
    return ImportReport(
        job.id if job.has_begun else None,
        job.dry_run,
        formats,
        **counts,
        skipped=skipped,
        warnings=tally.warnings,
        left_out=dict(+tally.left_out),
    )
