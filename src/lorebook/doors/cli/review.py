"""Commands for digests, rules and the profile."""

from typing import Any

import click

from lorebook.app.api import Lorebook
from lorebook.base.values.formatting import cite, label
from lorebook.base.values.items import PROFILE_FILES, Item
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_book, show
from lorebook.doors.cli.entries import describe
from lorebook.doors.cli.layouts import layout_for
from lorebook.store.memory.review import SYNONYMS, VERDICTS


@common.command(context_settings=common.FREE_TEXT, shared=common.VIEW)
@click.argument("query", nargs=-1)
@click.option("--subject", help="Summarise only this subject.")
@click.option("--session", metavar="ID", help="Summarise only this session.")
@click.option("--since", metavar="TIME", help="Summarise from this time on. Without other options, the default is 7d.")
def reflect(query: tuple[str, ...], **options: Any) -> None:
    """Summarise recent memory in a digest, for you to review.

    Example: lorebook reflect --subject releases
    """
    digest = open_book().reflect(common.joined(query), **options)
    waits = "\n\nIt is a candidate until you accept it in `lorebook review`." * (digest.state == "candidate")
    show(digest, harmless(f"[{digest.id}] {label(digest)}\n{digest.text}{waits}"))


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_VIEW)
@click.argument("verdict", required=False, type=click.Choice(["list", *VERDICTS, *SYNONYMS]))
@click.argument("id", required=False)
@click.argument("text", nargs=-1)
def review(verdict: str | None, id: str | None, text: tuple[str, ...], everywhere: bool) -> None:
    """Accept, edit or reject proposed rules and other memories.

    By itself on a terminal, it walks through each candidate with its evidence. For an entry whose code has
    changed, accept confirms it and reject retires it.

    Example: lorebook review edit k3v9q2m7x4ab "Use pnpm, never npm"
    """
    book = open_book()
    if verdict and verdict != "list":
        if not id:
            raise click.UsageError(f"Give the id to {verdict}. `lorebook review list` shows them.")
        entry = book.review(id, verdict, common.joined(text, alone=False), all=everywhere)
        return show(entry, _outcome(entry))
    candidates = book.candidates(all=everywhere)
    if candidates and common.can_ask() and not (verdict or common.wants_json()):
        return _walk(book, candidates, everywhere)
    hint = "Answer with `lorebook review accept|reject|edit ID`; `lorebook why ID` shows why."
    lines = (
        [*map(_line, candidates), hint]
        if candidates
        else "Nothing waits for review here. Add --all to look in every domain."
    )
    return show({"candidates": candidates}, lines)


@common.group(shared=common.WIDE_VIEW)
def rules() -> None:
    """List the rules that agents are given, or withdraw one.

    Example: lorebook rules list --history
    """


@rules.command("list")
@click.option("--history", is_flag=True, help="Also those that were rejected, replaced or rolled back.")
def list_(history: bool, everywhere: bool) -> None:
    """List the active rules and the candidates.

    Example: lorebook rules list --history
    """
    found = open_book().rules(history=history, all=everywhere)
    empty = "No rules here. `lorebook maintain` proposes them from what you say."
    show({"rules": found}, list(map(_line, found)) or empty)


@rules.command()
@click.argument("id")
def rollback(id: str, everywhere: bool) -> None:
    """Stop giving a rule to agents. It is not proposed again.

    Example: lorebook rules rollback k3v9q2m7x4ab
    """
    rule = open_book().roll_back(id, all=everywhere)
    show(rule, f"Rolled back. `lorebook undo {rule.id}` returns it to review.")


@common.command(shared=common.WIDE_VIEW)
@click.argument("id")
@click.option(
    "--to",
    "file",
    type=click.Choice(PROFILE_FILES),
    default="MEMORY.md",
    show_default=True,
    help="The file to add it to.",
)
def promote(id: str, file: str, everywhere: bool) -> None:
    """Copy an entry to your profile, which agents get in every project.

    Example: lorebook promote k3v9q2m7x4ab --to USER.md
    """
    done = open_book().promote(id, file=file, all=everywhere)
    undo = f"\n`lorebook undo {done.edit}` takes it out again." if done.edit else ""
    show(done, harmless(f"{done.file} {'now' if done.edit else 'already'} has:\n{done.line}{undo}"))


def _walk(book: Lorebook, candidates: list[Item], everywhere: bool) -> None:
    choices = {verdict[0]: verdict for verdict in (*VERDICTS, "skip", "quit")}
    for number, candidate in enumerate(candidates, 1):
        click.secho(f"\n{number} of {len(candidates)}, in {candidate.domain}", bold=True)
        click.echo("\n".join(describe(book.why(candidate.id, all=everywhere), layout_for(book))))
        question = ", ".join(f"[{word[0]}]{word[1:]}" for word in choices.values())
        verdict = choices[click.prompt(question, "s", type=click.Choice(choices, False), show_choices=False)]
        if verdict == "quit":
            break
        if verdict != "skip":
            text = click.prompt("New text", candidate.text, show_default=False) if verdict == "edit" else None
            click.echo(_outcome(book.review(candidate.id, verdict, text, all=everywhere)))


def _outcome(entry: Item) -> str:
    outcome = {"active": f"active in {entry.domain}", "stale": "retired"}.get(entry.state, "rejected")
    return f"[{entry.id}] is {outcome}."


def _line(entry: Item) -> str:
    return harmless(f"{cite(entry, 300)} ({entry.domain})")
