"""What commands share: their options, the open home, and the two ways of printing a result."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial, reduce
from typing import Any, NamedTuple, TextIO, TypeVar, cast

import click

from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError, NeedsConsent
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.base.lazy import lazy_imports
from lorebook.base.progress import Progress, silent
from lorebook.base.values.formatting import counted as counted
from lorebook.base.values.search import FILTERS
from lorebook.base.values.views import PERSONAL
from lorebook.doors import terminal_size
from lorebook.doors.cli.screen import Screen
from lorebook.personas.folders import DEFAULT

with lazy_imports():
    from lorebook.doors.cli import remote_client
    from lorebook.replication.sync import connection, remotes

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Options = Sequence[Callable[[Any], Any]]
"""Option decorators, in the order of the help."""

# Stored text must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

FREE_TEXT: dict[str, Any] = {"ignore_unknown_options": True}
"""Context settings for a command whose text may begin with a dash."""


class Surroundings(NamedTuple):
    """Where a command opens its home and prints. The worker passes its caller's as the context's object."""

    open: Callable[..., Lorebook] = Lorebook.open
    output: TextIO | None = None
    notes: TextIO | None = None


def _surroundings() -> Surroundings:
    return click.get_current_context().ensure_object(Surroundings)


class UserPath(click.Path):
    """A path that may begin with `~`, which cmd and Windows PowerShell leave as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


def complete_path(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    return click.Path().shell_complete(ctx, param, typed)


def completing(
    choices: Callable[[Lorebook], Iterable[str]],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Make a shell completer. It swallows errors, since the shell has nowhere to show them."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        with suppress(LorebookError), Lorebook.open(ctx.find_root().params.get("home")) as book:
            return [choice for choice in choices(book) if choice.startswith(typed)]
        return []

    return complete


def _context_option(name: str, key: str, *other_names: str, **settings: Any) -> Callable[[F], F]:
    """An option that `open_book` and `show` pick up, so that commands need not pass it along."""

    def keep(ctx: click.Context, param: click.Parameter, value: object) -> None:
        ctx.meta[key] = value

    return click.option(name, *other_names, key, expose_value=False, callback=keep, **settings)


json_option = _context_option("--json", "json", is_flag=True, help="Print the result as JSON.")
persona_option = _context_option(
    "--persona",
    "persona",
    "--engram",
    metavar="ID",
    help="Use this persona.",
    shell_complete=completing(lambda book: book.personas.ids()),
)
domain_option = _context_option(
    "--domain",
    "domain",
    metavar="DOMAIN",
    help="Work in this domain, such as personal or project:NAME, instead of the current folder's.",
    shell_complete=completing(Lorebook.domain_names),
)
remote_option = _context_option(
    "--remote", "remote", metavar="NAME", help="Ask this server instead of your local memory."
)
columns_option = _context_option("--columns", "columns", type=int, hidden=True)
"""The width of the caller's terminal, for a command that the worker runs."""
all_option = click.option(
    "--all", "everywhere", is_flag=True, help="Look in all projects and other domains, not only this one."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
window_option = click.option("--window", type=click.IntRange(0), help="How many daily notes to include.")


def stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    """Combine several option decorators into one. The help lists them in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def filter_option(name: str) -> Callable[[F], F]:
    spec = FILTERS[name]
    return click.option(spec.flag or f"--{name.replace('_', '-')}", name, metavar=spec.metavar, help=spec.help)


# What a command can pass as `shared`. With a wide view it can look in every domain, and so takes `everywhere`.
JSON = (json_option,)
VIEW = (persona_option, domain_option, json_option)
REMOTE_VIEW = (remote_option, *VIEW)
WIDE_VIEW = (all_option, *VIEW)
WIDE_REMOTE_VIEW = (all_option, *REMOTE_VIEW)


class Command(click.Command):
    def __init__(self, *, shared: Options, **settings: Any) -> None:
        super().__init__(**settings)
        for add_option in shared:
            add_option(self)


class _Group(click.Group):
    def __init__(self, *, shared: Options, **settings: Any) -> None:
        super().__init__(**settings)
        self.command_class = cast(type[Command], partial(Command, shared=shared))


def command(name: str | None = None, *, shared: Options = JSON, **settings: Any) -> Callable[..., Command]:
    """Declare a command that takes the `shared` options after its own."""
    return click.command(name, Command, shared=shared, **settings)


def group(name: str | None = None, *, shared: Options = JSON, **settings: Any) -> Callable[..., _Group]:
    """Declare a group. Each of its commands takes the `shared` options, unless it passes `shared` itself."""
    return click.group(name, _Group, shared=shared, **settings)


def open_book(persona: str | None = None) -> Lorebook:
    """The home, as the command's options see it. It is closed when the command ends."""
    ctx = click.get_current_context()
    book = _surroundings().open(persona=persona or ctx.meta.get("persona"), domain=ctx.meta.get("domain"))
    return ctx.with_resource(book)


def open_memory() -> "Lorebook | remote_client.RemoteClient":
    """Open the home, or with `--remote` a server."""
    return remote_client.RemoteClient(server) if (server := open_server()) else open_book()


def open_server(**params: object) -> "connection.Connection | None":
    ctx = click.get_current_context()
    if not (name := ctx.meta.get("remote")):
        return None
    chosen = {key: ctx.meta.get(key) for key in ("persona", "domain")}
    return ctx.with_resource(closing(remotes.connect(Home(), name, **chosen, **params)))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def screen() -> Screen | None:
    """The terminal that results go to, or None if they go to a pipe or a file, or are JSON."""
    columns = click.get_current_context().meta.get("columns")
    columns = columns or terminal_size.columns(_surroundings().output or sys.stdout)
    return Screen(columns) if columns and not wants_json() else None


def screen_or_usual() -> Screen:
    """For text that is meant for a person, wherever it goes."""
    return screen() or Screen(terminal_size.USUAL_COLUMNS)


def show(value: object, lines: str | Iterable[str]) -> None:
    """Print a result: the value for `--json`, and otherwise the lines."""
    if wants_json():
        click.echo(to_json(value, indent=2), _surroundings().output)
    else:
        for line in [lines] if isinstance(lines, str) else lines:
            click.echo(line, _surroundings().output)


def warn(warnings: Iterable[str | None]) -> None:
    for warning in filter(None, warnings):
        note = f"{click.style('Note:', fg='yellow')} {harmless(warning)}"
        lines = terminal.wrap(note, rest="  ") if (terminal := screen()) else [note]
        click.echo("\n".join(lines), _surroundings().notes, err=True)


def note_unknown(book: Lorebook, personas: Iterable[str], domains: Iterable[str]) -> None:
    """Warn of unknown personas and domains. Such a name may be meant for later, so it is not an error."""
    known = {name for persona in book.personas.ids() for name in (persona, *open_book(persona).domain_names())}
    unknown = (name for name in (*personas, *domains) if name not in (*known, DEFAULT, PERSONAL))
    warn(f"This home has nothing in {name} yet. If it should have, check the spelling." for name in unknown)


def harmless(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def joined(words: Sequence[str], *, alone: bool = True) -> str:
    """Join free text. A word that looks like an option is an error, unless it is the only word and `alone` is set."""
    for word in () if alone and len(words) == 1 else words:
        if re.fullmatch(r"--[a-z][\w=-]*", word):
            advice = f"{_similar_option(word)}If it is part of the text, quote all of the text."
            raise click.NoSuchOption(word, f"No such option: {word}. {advice}")
    return " ".join(words)


def _similar_option(word: str) -> str:
    """An option is also known by its name in the API, as `--from` is by `since`."""
    from difflib import get_close_matches

    options = [
        it for it in click.get_current_context().command.params if isinstance(it, click.Option) and not it.hidden
    ]
    flags = {str(name).lstrip("-"): it.opts[0] for it in options for name in (it.name, *it.opts)}
    similar = get_close_matches(word[2:].partition("=")[0], flags, 1, cutoff=0.75)
    return f"Did you mean {flags[similar[0]]}? " if similar else ""


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(consequence: str) -> None:
    """Ask the user for consent, or raise `NeedsConsent` if there is no terminal to ask on."""
    if not can_ask():
        raise NeedsConsent(consequence)
    click.confirm(f"{harmless(consequence)} Go ahead?", abort=True, err=True)


def with_consent(act: Callable[[bool], T], yes: bool) -> T:
    """Call `act(yes)`. If it needs consent, ask the user, and then call `act(True)`."""
    try:
        return act(yes)
    except NeedsConsent as needed:
        confirm(needed.consequence)
        return act(True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return

    from shutil import get_terminal_size

    from tqdm import tqdm

    def report(step: str, done: int, total: int) -> None:
        if step != bar.desc or done < bar.n:
            bar.set_description_str(step, refresh=False)
            bar.reset(total)
        bar.total = total
        bar.update(done - bar.n)

    # Left to itself, tqdm shows nothing on a terminal that does not know its size.
    columns, rows = get_terminal_size()
    form = "{desc} {bar} {percentage:3.0f}% {remaining}"
    with tqdm(desc="Starting", leave=False, miniters=0, ncols=min(columns, 80), nrows=rows, bar_format=form) as bar:
        # TQDM_DISABLE leaves a bar without most of its attributes.
        yield silent if bar.disable else report
