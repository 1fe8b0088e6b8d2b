"""`lorebook source` and `lorebook audit`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from lorebook.app.api import Lorebook
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

if TYPE_CHECKING:
    from lorebook.search.audit.report import Audit
    from lorebook.search.sources.indexes import SourceStatus

source_option = click.option("--source", metavar="PATH|URL", help="Also add this repository, and try a search on it.")


@common.group(shared=common.WIDE_VIEW)
def source() -> None:
    """Make Git repositories and folders of notes searchable.

    Example: lorebook source add .
    """


@source.command(shared=common.VIEW)
@click.argument("location", metavar="PATH|URL", shell_complete=common.complete_path)
@click.option("--branch", help="Follow this branch instead of HEAD.")
@click.option(
    "--share",
    metavar="DOMAIN",
    multiple=True,
    help="Also search it from this domain. `personal` means from every project.",
)
@click.option(
    "--notes", is_flag=True, help="Read the folder's notes as they are on disk, even if it is a Git repository."
)
def add(location: str, branch: str | None, share: tuple[str, ...], notes: bool) -> None:
    """Index a repository's docs and code, or a folder's notes. Nothing is written to it.

    Example: lorebook source add .
    """
    book = open_book()
    with common.progress_bar() as progress:
        added = book.add_source(location, branch=branch, share=share, notes=notes, progress=progress)
    if not added.is_notes and not set(added.domains) & set(book.view.reads):
        common.warn(
            [f"It is searched only from its own project. To search it from here, add --share {book.view.domain}."]
        )
    _show([added], added)


@source.command("list")
def list_(everywhere: bool) -> None:
    """List the sources that are searched here, and their skipped files.

    Example: lorebook source list --all
    """
    found = open_book().sources(all=everywhere)
    show({"sources": found}, [line for status in found for line in _status(status)] or _NONE)


@source.command()
@click.argument("name")
def remove(name: str, everywhere: bool) -> None:
    """Stop searching a source, and delete its index.

    Example: lorebook source remove atlas
    """
    removed = open_book().remove_source(name, all=everywhere)
    show({"removed": removed}, f"Removed {removed}.")


@source.command()
@click.argument("name", required=False)
def sync(name: str | None, everywhere: bool) -> None:
    """Fetch URLs, and index the latest commits now.

    Example: lorebook source sync
    """
    with common.progress_bar() as progress:
        found = open_book().sync_sources(name, all=everywhere, progress=progress)
    _show(found, {"sources": found})


@common.command(shared=common.WIDE_VIEW)
@click.option("--since", metavar="TIME", default="7d", show_default=True, help="From this time on.")
def audit(since: str, everywhere: bool) -> None:
    """Check what agents cited against what they were given.

    Example: lorebook audit --since 7d
    """
    report = open_book().audit(since=since, all=everywhere)
    show(report, _audit(report))


def add_and_try(book: Lorebook, location: str | None, *, dry_run: bool) -> tuple[dict[str, object], list[str]]:
    """Add and probe the `--source`. Return what that adds to the command's JSON and to its printed lines."""
    if not location or dry_run:
        return {}, ["Would add the source, and try a search on it."] if location else []
    with common.progress_bar() as progress:
        added = book.add_source(location, progress=progress)
    if added.is_notes:
        return {"source": added, "probe": None}, list(_status(added))
    probe = book.probe_source(added.name)
    tried = f"  A search found [{probe.id}], and Git confirmed it." if probe else "  A search found nothing in it."
    return {"source": added, "probe": probe}, [*_status(added), harmless(tried)]


_NONE = (
    "No source is searched from here. `lorebook source add .` adds this repository, and --all looks in every domain."
)


def _show(found: "list[SourceStatus]", value: object) -> None:
    show(value, [line for status in found for line in _status(replace(status, problem=None))] or _NONE)
    if problems := [status.problem for status in found if status.problem]:
        raise click.ClickException(" ".join(problems))


def _status(status: "SourceStatus") -> Iterator[str]:
    branch = f" on {status.branch}" if status.branch else ""
    yield harmless(f"{status.name}: {status.location}{branch}, for {', '.join(status.domains)}")
    if status.is_notes:
        yield f"  {counted(status.files, 'note')}"
    if status.commit:
        facts = [f"{counted(status.files, 'file')} at {status.commit[:12]}{' (behind)' * status.stale}"]
        facts += [f"{status.read:,} new"] if status.read else []
        facts += [f"{counted(status.redacted_lines, 'line')} redacted"] if status.redacted_lines else []
        yield f"  {'; '.join(facts)}"
    for reason, count in status.skipped.items():
        examples = ", ".join(status.skipped_paths[reason][:2]) + ", …" * (count > 2)
        yield harmless(f"  Skipped {count:,} ({reason}): {examples}")
    if status.problem:
        yield harmless(f"  {status.problem}")


def _audit(report: "Audit") -> Iterator[str]:
    if report.since is None:
        yield "No agent has called Lorebook yet."
        return
    calls = ", ".join(f"{tool} {count:,}" for tool, count in report.calls.items()) or "none"
    yield f"Since {report.since.astimezone():%F %R}. Calls: {calls}; {report.failed_calls:,} failed."
    yield f"{counted(report.replies, 'reply', 'replies')} made {counted(report.citations, 'citation')}."
    for doubt in report.doubts:
        yield harmless(f"  {doubt.citation} {doubt.problem}, in [{doubt.message}] of {doubt.time.astimezone():%F}")
    turns = counted(report.turns_with_files, "turn")
    yield f"Of {turns} that used files, {report.turns_without_asking:,} did not ask Lorebook."
