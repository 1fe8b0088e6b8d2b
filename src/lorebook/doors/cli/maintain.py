"""`lorebook maintain`, `projection`, `backup` and `restore`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

if TYPE_CHECKING:
    from lorebook.app.maintenance.daily import Report
    from lorebook.replication.backups.restoring import Restored


@common.command()
@click.option(
    "--schedule",
    type=click.Choice(["auto", "systemd", "launchd", "cron", "schtasks"]),
    is_flag=False,
    flag_value="auto",
    help="Schedule this to run daily, instead of running it now.",
)
@click.option("--remove", is_flag=True, help="With --schedule, remove it from the schedule.")
@click.option("--dry-run", is_flag=True, help="With --schedule, only show the scheduled job and whether it is set up.")
def maintain(schedule: str | None, remove: bool, dry_run: bool) -> None:
    """Run the daily maintenance now, for every persona and domain.

    It proposes rules, applies retention, refreshes the projections, checks the log and rotates the backups. The
    worker does this by itself. Exits with 1 if any step failed.

    Example: lorebook maintain --schedule auto --dry-run
    """
    book = open_book()
    if schedule:
        found = book.schedule(None if schedule == "auto" else schedule, active=not remove, dry_run=dry_run)
        heading = f"{found.scheduler}: {'would be ' * dry_run}{'removed' if remove else 'scheduled daily'}."
        if dry_run:
            heading += f" At present it is {'' if found.was_active else 'not '}scheduled."
        return show(found, [heading, *(f"{name}\n{text}" if dry_run else name for name, text in found.entries.items())])
    if remove or dry_run:
        raise click.UsageError("--remove and --dry-run work only with --schedule.")
    with common.progress_bar() as progress:
        report = book.maintain(progress=progress)
    show(report, map(harmless, _maintenance(report)))
    if not report.ok:
        raise SystemExit(1)
    return None


@common.group(shared=common.VIEW)
def projection() -> None:
    """Refresh and list the Markdown pages generated from memory.

    Example: lorebook projection list
    """


@projection.command()
@click.option(
    "--memory-blocks/--no-memory-blocks", default=None, help="Start or stop keeping generated sections in MEMORY.md."
)
def refresh(memory_blocks: bool | None) -> None:
    """Write the pages that have changed.

    Example: lorebook projection refresh --memory-blocks
    """
    book = open_book()
    with common.progress_bar() as progress:
        done = book.refresh_projections(memory_blocks=memory_blocks, progress=progress)
    show(done, f"{counted(done.written, 'page')} written and {done.removed:,} removed in {book.home / 'projections'}.")


@projection.command("list", shared=common.WIDE_VIEW)
def list_(everywhere: bool) -> None:
    """List the pages of this project and of your personal memory.

    Example: lorebook projection list --all
    """
    pages = open_book().projections(all=everywhere)
    show({"pages": pages}, list(map(str, pages)) or "No pages yet, since nothing is remembered here.")


@common.command()
@click.argument("path", required=False, type=click.Path(readable=False))
def backup(path: str | None) -> None:
    """Back up all of Lorebook's data to one file.

    This is safe while agents are running. PATH is a new file or a folder. Without it, the backup is kept in Lorebook's
    own folder, where `forget --erase` also removes text from it.

    Example: lorebook backup ~/backups
    """
    made = open_book().backup(path)
    show(made, f"Saved {counted(made.events, 'event')} to {made.path} ({made.bytes / 1e6:.1f} MB).")


@common.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option(
    "--replace-files", is_flag=True, help="Overwrite persona files and settings that differ from the backup's."
)
def restore(path: Path | None, replace_files: bool) -> None:
    """Restore from a backup, by default the latest one.

    Nothing newer is lost, and nothing erased since comes back. A damaged log is set aside.

    Example: lorebook restore
    """
    with common.progress_bar() as progress:
        done = open_book().restore(path, replace_files=replace_files, progress=progress)
    show(done, _restored(done))


def _restored(done: "Restored") -> Iterator[str]:
    yield f"Restored {counted(done.events, 'event')} and {counted(len(done.files), 'file')} from {done.backup}."
    yield from (f"  {file}" for file in done.files[:20])
    if done.set_aside:
        yield f"The damaged log is now {done.set_aside}. `lorebook import` of the hosts' folders recovers later turns."
    if done.lost:
        yield "These were not restored, since text was erased from them and no later version is known:"
        yield from (f"  {file}" for file in done.lost)
    if done.impossible:
        yield "This system cannot have files with these names. Rename them where the backup was made:"
        yield from (f"  {path}" for path in done.impossible)
    if done.kept:
        yield "These differ from the backup, and were kept. Add --replace-files to overwrite them:"
        yield from (f"  {file}" for file in done.kept)


def _maintenance(report: "Report") -> Iterator[str]:
    for domain in report.domains:
        facts = [", ".join(f"{count:,} {tier}" for tier, count in domain.tiers.items())]
        facts += [f"{counted(domain.expired, 'message')} expired"] if domain.expired else []
        facts += [f"{counted(len(domain.rule_candidates), 'rule')} to review"] if domain.rule_candidates else []
        yield f"{domain.persona} in {domain.domain}: {'; '.join(facts)}"
        yield from (f"  {problem}" for problem in (*domain.warnings, *(f"Failed, {text}" for text in domain.failures)))
    yield f"Projections: {counted(report.projections, 'page')} changed."
    yield f"Backup: {report.backup or ('none was made' if report.failures else 'none was due')}."
    yield from (f"Failed, {failure}" for failure in report.failures)
