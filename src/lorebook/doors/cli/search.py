"""Commands that read memory."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import click

from lorebook.app.api import Lorebook
from lorebook.base.markers import BRIEFING_LIMIT, CONTEXT_BUDGET
from lorebook.base.settings import EMBEDDERS
from lorebook.base.values.citations import Citation, Findings, Range
from lorebook.base.values.items import ACTION_TYPES, Session
from lorebook.base.values.search import FILTERS, SCOPES, SearchResult
from lorebook.base.values.views import PERSONAL
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_memory, show
from lorebook.doors.cli.layouts import Layout, layout_for

_HITS_ON_A_TERMINAL = 5
"""More would scroll the best hit out of sight."""

_search_and_log_options = common.stacked(
    click.argument("query", nargs=-1),
    click.option("--limit", type=click.IntRange(1), help="Show at most this many."),
    common.all_option,
    *(common.filter_option(name) for name, spec in FILTERS.items() if spec.in_log),
)


@common.command(context_settings=common.FREE_TEXT, shared=common.REMOTE_VIEW)
@_search_and_log_options
@click.option("--scope", type=click.Choice(SCOPES), default="all", help="Search only memory, or only the repository.")
@common.stacked(*(common.filter_option(name) for name, spec in FILTERS.items() if not spec.in_log))
@click.option("--deep", is_flag=True, help="Rerank the best hits with a larger model. This is slower.")
@click.option(
    "--provider", type=click.Choice(EMBEDDERS), help="Search with an embedding provider that you used earlier."
)
@click.option("--explain", is_flag=True, help="Show what each signal added to a score.")
@common.columns_option
def search(query: tuple[str, ...], everywhere: bool, **options: Any) -> None:
    """Search your past sessions, memories, notes and code.

    It matches by keyword and by meaning, in this project and in your personal memory. --all adds every other project.

    Example: lorebook search "why did we drop redis" --from 2w
    """
    if not (query or any(options[name] for name in FILTERS)):
        raise click.UsageError("Missing argument 'QUERY'. Give some words, or a filter such as --from.")
    if is_shortened := bool(common.screen() and not options["limit"]):
        options["limit"] = _HITS_ON_A_TERMINAL
    book, text = open_memory(), common.joined(query)
    result, layout = book.search(text, all=everywhere, **options), layout_for(book, text)
    common.warn(result.warnings)
    places = _places(book) if isinstance(book, Lorebook) and not everywhere else ""
    hint = f" in {places}. --all searches all of your projects." if places else "."
    lines = [*map(layout.listed_session, result.sessions), *map(layout.hit, result.shown_hits)]
    lines = lines or [layout.paragraph(f"Nothing found{hint}") + "\n" * bool(result.repository and common.screen())]
    if result.repository:
        lines = _with_code(layout, result, result.repository, lines, options["scope"])
    if result.providers:
        lines.append(click.style("Candidates from other services\n", bold=True))
        lines += (harmless(f"{other.provider} {other.id}\n  {other.text}\n") for other in result.providers)
    if result.shown_hits:
        more = " --limit 20 shows more hits." * (is_shortened and len(result.hits) == _HITS_ON_A_TERMINAL)
        lines += layout.hint(f"`lorebook get {result.shown_hits[0].id}{' --all' * everywhere}` opens the first.{more}")
    _show_audited(book, result, lines)


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_REMOTE_VIEW)
@click.argument("query", nargs=-1, required=True)
@click.option("--budget", type=int, default=CONTEXT_BUDGET, show_default=True, help="Print at most this many bytes.")
def context(query: tuple[str, ...], budget: int, everywhere: bool) -> None:
    """Collect the code and memories that are relevant to a task.

    Example: lorebook context "add a retry to the webhook sender"
    """
    book = open_memory()
    packed = book.context(common.joined(query), budget=budget, all=everywhere)
    common.warn(packed.warnings)
    _show_audited(book, packed, [harmless(packed.text)])


@common.command(context_settings=common.FREE_TEXT | {"default_map": {"limit": 50}}, shared=common.REMOTE_VIEW)
@_search_and_log_options
def log(query: tuple[str, ...], everywhere: bool, type: str | None, **options: Any) -> None:
    """List saved memories, such as decisions, facts and tasks.

    These are called entries. The newest comes first, or with a query the best match.

    Example: lorebook log --status open
    """
    book, text = open_memory(), common.joined(query)
    entries = book.search(text, all=everywhere, type=type or "entry", **options).hits
    empty = 'No entries match here. `lorebook remember "TEXT"` adds one, and --all looks in every domain.'
    layout = layout_for(book, text)
    show({"entries": entries}, map(layout.hit, entries) if entries else layout.paragraph(empty))


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_REMOTE_VIEW)
@click.argument("id")
@click.option(
    "--around",
    type=click.IntRange(0),
    default=2,
    show_default=True,
    help="How many messages to show before and after it.",
)
def get(id: str, around: int, everywhere: bool) -> None:
    """Open a search hit, a session, a note or some lines of code.

    ID is an id that a search printed, session:ID, a note's path, or PATH:FIRST-LAST.

    Example: lorebook get src/app.py:10-20
    """
    book = open_memory()
    found, layout = book.get(id, around=around, all=everywhere), layout_for(book)
    if isinstance(found, Range):
        _show_audited(book, vars(found) | {"text": found.text}, [layout.code(found)])
    elif isinstance(found, Session):
        _show_audited(book, {"id": found.id, "text": found.text} | vars(found), layout.whole_session(found))
    else:
        _show_audited(book, found, layout.excerpt(found))


@common.command(shared=common.WIDE_REMOTE_VIEW)
@click.option("--session", metavar="ID", help="Only this session.")
@common.stacked(*map(common.filter_option, ("since", "until")))
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="Show the last N, or 0 for all.")
def timeline(everywhere: bool, **choice: Any) -> None:
    """Show the latest messages in order.

    Example: lorebook timeline --all --limit 50
    """
    book = open_memory()
    messages = book.timeline(all=everywhere, **choice)
    empty = "No messages here yet. Start a host with `lorebook claude`, or look further with --all."
    if choice["since"] or choice["until"]:
        empty = "No messages here in that time. Widen it, or look further with --all."
    show({"messages": messages}, layout_for(book).timeline(messages) if messages else empty)


@common.command(shared=common.WIDE_VIEW)
@click.argument("query", nargs=-1)
@click.option("--session", metavar="ID", help="Only in this session.")
@click.option("--type", type=click.Choice(ACTION_TYPES), help="Only actions of this type.")
@click.option("--failed", is_flag=True, help="Only what failed.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="Show the last N, or 0 for all.")
def actions(query: tuple[str, ...], everywhere: bool, **choice: Any) -> None:
    """List what agents did: commands, edits, commits and tasks.

    Each word of the query has to be in the command, its description or its error lines.

    Example: lorebook actions --failed pytest
    """
    book = common.open_book()
    found = book.actions(" ".join(query), all=everywhere, **choice)
    empty = "No action matches here. Look further with --all."
    if book.setting("capture-actions").value == "off":
        empty = (
            "No action matches, and actions are not being recorded. "
            "To record them, run `lorebook config set capture-actions full`."
        )
    _show_audited(book, {"actions": found}, layout_for(book, " ".join(query)).actions(found) if found else [empty])


@common.command(shared=common.REMOTE_VIEW)
@click.option("--limit", type=int, default=BRIEFING_LIMIT, show_default=True, help="Print at most this many bytes.")
@click.option("--explain", is_flag=True, help="Say why each entry was included.")
@common.window_option
def brief(limit: int, window: int | None, explain: bool) -> None:
    """Print the briefing that an agent gets when a session starts.

    Example: lorebook brief --explain
    """
    briefing = open_memory().brief(limit=limit, window=window)
    lines = harmless(briefing.text).split("\n")
    for number, line in enumerate(lines):
        if explain and line.startswith("- [") and (reason := briefing.reasons.get(line[3:15])):
            lines[number] += click.style(f"\n    ({reason})", dim=True)
    show(briefing, lines)


def _places(book: Lorebook) -> str:
    return " or ".join("your personal memory" if domain == PERSONAL else domain for domain in book.view.reads)


def _show_audited(book: object, value: object, lines: Iterable[str]) -> None:
    """An agent without the tools uses these commands, so they go into the audit trail too."""
    lines = list(lines)
    if isinstance(book, Lorebook):
        book.record_call(click.get_current_context().info_name or "", click.unstyle("\n".join(lines)))
    show(value, lines)


def _with_code(layout: Layout, result: SearchResult, findings: Findings, hits: list[str], scope: str) -> list[str]:
    quoted = findings.verified if scope == "repository" and not findings.abstain else findings.answerable
    code = [click.style("Repository\n", bold=True), *_findings(layout, findings, quoted)]
    if scope == "repository":
        return code
    heading = click.style("Memory", bold=True)
    if result.leads_with_code:
        return [*code, f"{heading}\n", *hits]
    if quoted:
        # Memory may fill the screen, and nothing on it would then show that the repository has an answer too.
        paths = ", ".join(dict.fromkeys(citation.path for citation in quoted[:3]))
        heading += click.style(harmless(f"  (code follows, from {paths})"), dim=True)
    return [f"{heading}\n", *hits, *code]


def _findings(layout: Layout, findings: Findings, quoted: Collection[Citation]) -> Iterator[str]:
    if findings.abstain:
        yield f"Nothing committed answers this.{' The nearest:' * bool(findings.verified)}\n"
    for citation in findings.verified:
        yield layout.code(citation if citation in quoted else replace(citation, excerpt=""))
    yield from map(layout.code, findings.candidates)
