"""Running an import from start to finish."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lorebook.importers.exports import BROKEN, EMPTY
from lorebook.importers.finding import importable
from lorebook.importers.job import Job
from lorebook.log.events import Draft, EventKind
from lorebook.model.errors import InvalidInput
from lorebook.model.progress import Progress

_UNUSABLE = {"invalid line", BROKEN, EMPTY}
_BY_CHOICE = re.compile("outside the dates|too short|temporary|forgotten")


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
    counts = {name: getattr(tally, name) for name in ("added", "notes", "entries", "updated", "already_there")}
    if not any(counts.values()) and skipped.keys() & _UNUSABLE and not any(map(_BY_CHOICE.search, skipped)):
        raise InvalidInput(
            f"Nothing was imported. {next(iter(tally.warnings), 'No conversation in it has any text. Check the file.')}"
        )
    if job.has_begun and not job.dry_run:
        with job.store.write() as drafts:
            drafts.append(Draft(EventKind.IMPORT_ENDED, (job.id,), counts))
    formats = dict(Counter(importer.name for importer in files.values()))
    return ImportReport(
        job.id if job.has_begun else None, job.dry_run, formats, **counts, skipped=skipped, warnings=tally.warnings
    )
