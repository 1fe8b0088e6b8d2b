"""The root command. Each command's module is imported only when it is asked for."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from lorebook import __version__, hosts
from lorebook.base import system
from lorebook.base.errors import LorebookError
from lorebook.doors import aliases

_LAUNCHERS = [host.name for host in hosts.every("launch")]
_HELP = """One memory and one persona across your AI agents.

Lorebook remembers your sessions in Claude Code, Codex and other agent programs, which it calls hosts.
You and your agents can then search them. Run `lorebook` by itself to see where things stand in this project.

Example: lorebook search "why did we drop redis"
"""
_EVERYDAY = (
    *("init", "search", "get", "sessions", "continue", "why"),
    *("remember", "correct", "forget", "pause", "gui", "doctor"),
)

# For each heading of `help --all`: its commands, and the module that defines each.
_COMMANDS = {
    "Start": {"init": "init", **dict.fromkeys((*_LAUNCHERS, "install", "uninstall"), "hosts")},
    "Search and read": dict.fromkeys(("search", "context", "log", "get", "timeline", "actions", "brief"), "search")
    | {"sessions": "sessions", "continue": "sessions", "why": "entries", "gui": "gui"},
    "Change memory": {"remember": "remember", "forget": "forget"}
    | dict.fromkeys(("correct", "done", "undo", "pin"), "entries")
    | {"import": "imports"}
    | dict.fromkeys(("export", "pause", "resume", "exclude"), "remember"),
    "Distill and review": {"distill": "distill"} | dict.fromkeys(("reflect", "review", "rules", "promote"), "review"),
    "Organise": dict.fromkeys(("subjects", "trace"), "subjects")
    | {"graph": "graph", "domains": "domains", "move": "domains"},
    "Maintain": dict.fromkeys(("maintain", "projection", "backup", "restore"), "maintain") | {"retention": "forget"},
    "Sync and share": dict.fromkeys(("remote", "sync", "push", "pull", "conflicts"), "sync") | {"team": "team"},
    "Serve remote agents": dict.fromkeys(("serve", "token", "tenant"), "serve") | {"login": "sync", "mirror": "sync"},
    "Configure": {
        "source": "sources",
        "persona": "personas",
        "claw": "claw",
        "config": "settings",
        "semantic": "semantic",
    },
    "Check": dict.fromkeys(("status", "doctor", "index", "worker"), "status") | {"audit": "sources", "bench": "bench"},
    "Run by hosts": {"mcp": "mcp_and_hook", "hook": "mcp_and_hook"},
}
_MODULES = {name: module for section in _COMMANDS.values() for name, module in section.items()}
# Words that people try, and that are spelled nothing like the command that they want. They are only suggested.
_SYNONYMS = {
    "version": "--version",
    **dict.fromkeys(("find", "ask", "recall"), "search"),
    **dict.fromkeys(("memories", "entries"), "log"),
    **dict.fromkeys(("add", "save"), "remember"),
    **dict.fromkeys(("edit", "update"), "correct"),
    **dict.fromkeys(("delete", "remove", "rm"), "forget"),
    "history": "sessions",
    "blame": "why",
    "setup": "init",
}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        defined = vars(import_module(f"{__package__}.{_MODULES[cmd_name]}")).values()
        return next(value for value in defined if isinstance(value, click.Command) and value.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args in (["help"], ["help", "--all"], ["help", "all"]) and not ctx.resilient_parsing:
            ctx.meta["lists_all"] = len(args) > 1
            click.echo(ctx.get_help())
            ctx.exit()
        args = [*args[1:], "--help"] if args[0] == "help" else aliases.command(args)
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {_what_was_meant(args[0])}")
        if args[1:] == ["-h"] and args[0] not in _LAUNCHERS:
            # A command that takes free text would otherwise search for it, or remember it.
            args = [args[0], "--help"]
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands matter more than the options, so they come first."""
        lists_all = ctx.meta.get("lists_all")
        for heading, section in _COMMANDS.items() if lists_all else [("Everyday commands", _EVERYDAY)]:
            commands = {name: self.get_command(ctx, name) for name in section}
            rows = [(f"{name:10}", command.get_short_help_str(200)) for name, command in commands.items() if command]
            with formatter.section(heading):
                formatter.write_dl(rows)
        click.Command.format_options(self, ctx, formatter)
        formatter.write_paragraph()
        if not lists_all:
            formatter.write_text(f"`lorebook help --all` lists all {len(_MODULES)} commands.")
        formatter.write_text("`lorebook help COMMAND` explains one, with an example.")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if (name := error.option_name.partition("=")[0]) in ("--home", "--debug"):
                raise click.UsageError(f"Put {name} before the command: lorebook {name} … COMMAND") from None
            raise
        except click.UsageError as error:
            raise _with_example(error) from None
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if system.is_closed_pipe(error):
                # What is still in the buffer would fail again on the way out.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(1)
            if ctx.params["debug"]:
                raise
            raise click.ClickException(_explained(error)) from error


def _what_was_meant(word: str) -> str:
    from difflib import get_close_matches

    if " " in word.strip():
        return "To search for those words, put `search` before them."
    guesses = [_SYNONYMS[word]] if word in _SYNONYMS else get_close_matches(word, list(_MODULES), 2, cutoff=0.7)
    return f"Did you mean {' or '.join(guesses)}?" if guesses else "`lorebook help --all` lists the commands."


def _with_example(error: click.UsageError) -> click.UsageError:
    """Where the arguments are too few or too many, the command's example shows best what it takes."""
    is_miscounted = isinstance(error, click.MissingParameter) or error.message.startswith("Got unexpected extra")
    _, label, example = ((error.ctx and error.ctx.command.help) or "").partition("Example: ")
    if not (is_miscounted and example):
        return error
    # Click gives each choice of a missing argument a line of its own.
    message = " ".join(error.format_message().split())
    return click.UsageError(f"{message}\n{label}{example.splitlines()[0]}", error.ctx)


def _explained(error: Exception) -> str:
    if isinstance(error, LorebookError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free space."
    return f"Unexpected {type(error).__name__}: {error}. Run `lorebook --debug ...` to see where, and report it."


@click.group(cls=_Root, help=_HELP, invoke_without_command=True, context_settings={"max_content_width": 100})
@click.option(
    "--home",
    metavar="FOLDER",
    help="Keep Lorebook's data in this folder. The default is $LOREBOOK_HOME, or ~/.lorebook.",
)
@click.option("--debug", is_flag=True, help="Show a traceback on failure.")
@click.version_option(__version__)
# Only here: below, it would make an option of any text that begins with those two characters.
@click.help_option("-h", "--help")
def cli(home: str | None, debug: bool) -> None:
    if click.get_current_context().invoked_subcommand not in _LAUNCHERS:
        # Our matrices are small, and idle threads would spin. A launched host must not inherit this.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if os.environ.get("NO_COLOR"):
        click.get_current_context().color = False
    if home:
        os.environ["LOREBOOK_HOME"] = os.path.abspath(os.path.expanduser(home))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if click.get_current_context().invoked_subcommand is None:
        from lorebook.doors.cli.summary import greet

        greet()
