"""`lorebook import`."""

import os
from collections.abc import Iterator
from typing import Any

import click

from lorebook.capture.importers.job_history import JobStatus
from lorebook.capture.importers.run import ImportReport
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

_INTERRUPTED = (
    "What was read so far is kept. "
    "`lorebook import resume` continues the import, and `lorebook import undo` takes it back."
)
# A reason is also a key in the JSON, where it has to stay as it is.
_PLAINER_REASONS = {"torn or unknown line": "a line that is cut off, or of a kind that Lorebook does not know"}
_ARGUMENTS = {"status": (0,), "resume": (0, 1), "undo": (1,)}


@common.command("import", shared=common.VIEW)
@click.argument(
    "words",
    metavar="PATH... | status | resume [JOB] | undo JOB",
    nargs=-1,
    required=True,
    shell_complete=common.complete_path,
)
@click.option("--after", metavar="TIME", help="Only what was said from this time on.")
@click.option("--before", metavar="TIME", help="Only what was said before this time.")
@click.option("--min-messages", type=click.IntRange(0), default=0, help="Only conversations of at least this length.")
@click.option("--include-temporary", is_flag=True, help="Also chats that you had marked not to be remembered.")
@common.dry_run_option
def import_(words: tuple[str, ...], **options: Any) -> None:
    """Import transcripts, chat exports, notes or another tool's data.

    A transcript goes to the project in which it was recorded, and anything else to the personal domain,
    unless --domain says otherwise. Importing twice adds nothing.

    Example: lorebook import ~/.claude ~/Downloads/chatgpt-export.zip
    """
    book, (action, *rest) = open_book(), words
    if action not in _ARGUMENTS or (os.path.exists(action) and len(rest) not in _ARGUMENTS[action]):
        action = ""
    elif len(rest) not in _ARGUMENTS[action] or any(options.values()):
        raise click.UsageError("Write `import status`, `import resume [JOB]` or `import undo JOB`, with no filters.")
    if action == "status":
        return show({"jobs": (jobs := book.imports())}, list(map(_job, jobs)) or "Nothing has been imported.")
    if action == "undo":
        undone = book.undo_import(*rest)
        common.warn(undone.warnings)
        return show(undone, f"Took back {counted(undone.items, 'item')}.")
    try:
        with common.progress_bar() as progress:
            if action == "resume":
                report = book.resume_import(*rest, progress=progress)
            else:
                report = book.import_paths(words, progress=progress, **options)
    except KeyboardInterrupt:
        if not options["dry_run"]:
            common.warn([_INTERRUPTED])
        raise
    common.warn(report.warnings)
    return show(report, describe_import(report))


def describe_import(report: ImportReport, *, in_full: bool = True) -> Iterator[str]:
    added = [counted(report.added, "message")]
    added += [counted(report.actions, "action")] if report.actions else []
    added += [counted(report.notes, "note")] if report.notes else []
    added += [counted(report.entries, "entry", "entries")] if report.entries else []
    updated = f"{report.updated:,} completed, " if report.updated else ""
    outcome = f"{', '.join(added)} {'would be ' * report.dry_run}added, {updated}{report.already_there:,} already there"
    yield f"Read {counted(sum(report.files.values()), 'file')}: {outcome}."
    for reason, count in report.skipped.items():
        yield f"Skipped {count:,}: {_PLAINER_REASONS.get(reason, reason)}."
    for reason, count in report.left_out.items() if in_full else ():
        yield f"Left out by design, {count:,}: {reason}."
    if report.job and not report.dry_run:
        yield f"`lorebook import undo {report.job}` takes this back."


def _job(job: JobStatus) -> str:
    added = sum((job.result or {}).get(kind, 0) for kind in ("added", "notes", "entries", "actions"))
    outcome = {
        "done": f"done; its last run added {added:,}",
        "interrupted": "interrupted; `lorebook import resume` continues it",
    }
    paths = ", ".join(job.request.paths)
    return harmless(f"{job.id}  {job.time.astimezone():%F %R}  {outcome.get(job.state, job.state)}\n  {paths}")
