"""`lorebook distill`."""

from collections.abc import Iterator
from typing import Any

import click

from lorebook import hosts
from lorebook.base.settings import checked
from lorebook.base.values.formatting import listed
from lorebook.distill.background import RunReport
from lorebook.distill.models import check_distiller
from lorebook.distill.owners import Owner
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, open_book, show
from lorebook.doors.cli.semantic import key_option, url_option


@common.group(invoke_without_command=True)
@click.option("--since", metavar="TIME", help="Also distill what was said or imported from this time on.")
@click.option("--retry", is_flag=True, help="Also retry the batches that failed before and were set aside.")
@click.option("--dry-run", is_flag=True, help="Estimate the tokens, and call no model.")
@common.stacked(*common.WIDE_VIEW)
def distill(everywhere: bool, **options: Any) -> None:
    """Have a language model extract memories from your sessions.

    It reads finished turns, and saves their decisions, facts and fixes as entries. If you have not configured a model,
    ask your agent to "organize my memories" instead.

    Example: lorebook distill --since 2w --dry-run
    """
    ctx = click.get_current_context()
    if ctx.invoked_subcommand:
        if everywhere or any(options.values()) or any(ctx.meta[key] for key in ("persona", "domain", "json")):
            raise click.UsageError(f"Options go after `{ctx.invoked_subcommand}`, which has its own.")
        return
    with common.progress_bar() as progress:
        report = open_book().distill(all=everywhere, progress=progress, **options)
    common.warn([*dict.fromkeys(report.set_aside), report.stopped])
    show(report, _outcome(report))
    if report.set_aside or (report.stopped and not report.applied):
        raise SystemExit(1)


_HOST_MODELS = listed((host.name for host in hosts.every("headless")), "or")
_CONFIGURE_HELP = f"""Choose the model that distills in the background.

MODEL is {_HOST_MODELS}, with :NAME if you like; or openai:NAME, anthropic:NAME, ollama:NAME; or off.

Example: lorebook distill configure ollama:qwen3
"""


@distill.command(help=_CONFIGURE_HELP)
@click.argument("model")
@url_option
@key_option
@click.option("--yes", is_flag=True, help="Agree to send new turns to the model, and to spend its tokens.")
@click.option("--history", is_flag=True, help="Also work back through earlier sessions, within the daily cap.")
@click.option("--no-check", is_flag=True, help="Save the model without trying it first.")
def configure(model: str, url: str | None, key: str | None, yes: bool, history: bool, no_check: bool) -> None:
    book, model = open_book(), checked("distiller", model, check_distiller)
    if not (yes or model == "off"):
        cap = f"up to {book.config.distill_daily_tokens:,} tokens a day"
        turns = "Your earlier turns and all new ones" if history else "From now on your turns"
        common.confirm(f"{turns} would be sent to {model}{f' at {url}' if url else ''}, {cap}.")
    _show_owner(book.use_distiller(model, url=url, key=key, history=history, check=not no_check))


@distill.command(shared=common.VIEW)
@click.argument("owner", required=False, type=click.Choice(["foreground", "background"]))
def owner(owner: str | None) -> None:
    """Choose whether your agent or the background model distills here.

    Example: lorebook distill owner foreground
    """
    _show_owner(open_book().owner(owner))


@distill.command()
def usage() -> None:
    """List the tokens spent, by day and model.

    Example: lorebook distill usage
    """
    days = open_book().usage()
    lines = [
        f"{day.day}  {day.model}  {counted(day.calls, 'call')}, {day.failed:,} failed, "
        f"{day.input_tokens:,} tokens in, {day.output_tokens:,} out"
        for day in days
    ]
    show({"usage": days}, lines or "No tokens have been spent.")


def _show_owner(found: Owner) -> None:
    if found.since:
        new = f"The background model distills what is said in {found.domain} from {found.since.astimezone():%F %R} on."
        show(found, new + " Earlier sessions follow, the latest first, within the daily cap." * found.history)
    else:
        show(found, f'Your agent distills {found.domain} when you ask it to "organize my memories".')


def _outcome(report: RunReport) -> Iterator[str]:
    size = f"{counted(report.messages, 'message')} in {counted(report.batches, 'batch', 'batches')}"
    if not report.batches:
        yield "Nothing waits to be distilled here. Add --since for earlier history, or --all for other domains."
    elif report.dry_run:
        yield f"{size}: about {report.estimated_tokens:,} tokens in, plus the answers and any host's own prompt."
    else:
        entries = counted(report.entries, "entry", "entries")
        yield f"Of {size}, {report.applied:,} applied: {entries}, {report.rejected:,} rejected."
        yield f"{report.tokens:,} tokens were spent."
    if report.set_aside:
        yield f"{counted(len(report.set_aside), 'batch', 'batches')} set aside for `lorebook distill --retry`."
