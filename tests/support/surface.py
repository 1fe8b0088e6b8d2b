"""Everything that a program can rely on, one line for each thing; and the command reference, from the same source.

`make reference` runs this. It only ever adds to the released surface, so that a removal cannot slip through.
"""

import asyncio
import dataclasses
import importlib
import inspect
import pkgutil
import re
import tempfile
from contextlib import closing
from pathlib import Path

import click

import lorebook
from lorebook.base.home import Home
from lorebook.base.settings import SETTINGS
from lorebook.doors import aliases
from lorebook.doors.cli.main import cli
from lorebook.doors.http.app import create_app
from lorebook.doors.http.guard import Options
from lorebook.doors.mcp import create_server
from lorebook.doors.server.service import Service
from lorebook.personas.folders import Personas

from support.environment import ROOT

RELEASED = ROOT / "tests" / "released" / "surface.txt"
REFERENCE = ROOT / "docs/reference/commands.md"
_SHARED = ("--help", "--json", "--persona", "--domain", "--all")


def commands(command=cli, parent=None, name="lorebook"):
    """The context of each command, in the order of the help."""
    yield (context := click.Context(command, parent, name))
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        if not (found := command.get_command(context, child)).hidden:
            yield from commands(found, context, child)


def surface():
    return {*_command_line(), *_tools(), *_routes(), *_python(), *(f"setting {key}" for key in SETTINGS)}


def is_kept(line, present):
    """Whether a released line still holds. A command may come to need fewer arguments than it did."""
    if needs := re.fullmatch(r"(command .* needs) (\d+)", line):
        return any(f"{needs[1]} {count}" in present for count in range(int(needs[2]) + 1))
    return line in present


def _command_line():
    for context in commands():
        path, params = context.command_path, context.command.params
        yield f"command {path} needs {sum(one.required for one in params)}"
        for place, one in enumerate(params):
            names = [*one.opts, *one.secondary_opts] if isinstance(one, click.Option) else [f"argument {place + 1}"]
            yield from (f"command {path} {name}" for name in names)
            yield from (f"command {path} {names[0]} {choice}" for choice in getattr(one.type, "choices", ()))


def _tools():
    for tool in asyncio.run(create_server(None, all_tools=True, compat=list(aliases.TOOLS)).list_tools()):
        yield from _schema(f"tool {tool.name}", tool.input_schema)


def _routes():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").write_text('embedder = "off"')
        with closing(Service(Home(folder), None, 1)) as service:
            document = create_app(service, Options(leaderboard=True)).openapi()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (route := f"route {method.upper()} {path}")
            yield from (f"{route} ?{one['name']}" for one in operation.get("parameters", ()))
            if body := operation.get("requestBody"):
                name = re.search(r"schemas/(\w+)", str(body))[1]
                yield from _schema(route, document["components"]["schemas"][name])


def _schema(prefix, schema):
    yield f"{prefix} needs {' '.join(schema.get('required', ())) or 'nothing'}"
    yield from (f"{prefix} {name}" for name in schema.get("properties", ()))


def _python():
    yield from (f"python lorebook.{name}" for name in lorebook.__all__)
    results = []
    for owner in (lorebook.Lorebook, Personas):
        for name, member in inspect.getmembers(owner):
            if name.startswith("_"):
                continue
            yield (path := f"python {owner.__name__}.{name}")
            signature = inspect.signature(getattr(member, "fget", member))
            results += _named_in(inspect.unwrap(getattr(member, "fget", member)), signature.return_annotation)
            for place, one in enumerate(one for one in signature.parameters.values() if one.name != "self"):
                yield f"{path} {one.name}" + f" at {place}" * (one.kind is one.POSITIONAL_OR_KEYWORD)
            needed = [one.name for one in signature.parameters.values() if one.default is one.empty]
            yield from (f"{path} needs {' '.join(rest)}" for rest in [[one for one in needed if one != "self"]] if rest)
    for result in results:
        for field in dataclasses.fields(result):
            yield f"value {result.__name__}.{field.name}"
            results += [one for one in _named_in(result, field.type) if one not in results]


def _named_in(owner, annotation):
    """The dataclasses that an annotation names, although its module may import them only for the type checker."""
    module = inspect.getmodule(owner)
    imports = re.findall(r"from (lorebook\S+) import (.+)", inspect.getsource(module))
    origins = {name: origin for origin, names in imports for name in names.split(", ")}
    for name in re.findall(r"[\w.]+", str(annotation)):
        if name.startswith("lorebook."):
            found = pkgutil.resolve_name(name)
        else:
            found = importlib.import_module(origins[name]) if name in origins else module
            for part in name.split("."):
                found = getattr(found, part, None)
        if dataclasses.is_dataclass(found):
            yield found


def reference():
    lines = [
        "# Commands",
        "",
        "Made from the code by `make reference`. Options that most commands share are given once:",
        "",
    ]
    shared = (one for one in cli.get_command(None, "search").params if one.opts[0] in _SHARED)
    lines += _options(shared, click.Context(cli))
    for context in commands():
        command = context.command
        usual = [one.opts[0] for one in command.params if _is_shared(one)]
        text = inspect.cleandoc(command.help).replace("\b\n", "")
        text = re.sub(r"Example: (.*)", lambda found: f"```sh\n{found[1]}\n```", text, flags=re.S)
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        lines += [f"{'###' if context.parent and context.parent.parent else '##'} {context.command_path}", ""]
        lines += [f"`{usage}`", "", text, ""]
        lines += _options((one for one in command.params if not _is_shared(one)), context)
        lines += [f"Also {', '.join(f'`{name}`' for name in usual)}.", ""] * bool(usual)
    return "\n".join(lines)


def _is_shared(option):
    usual = {one.opts[0]: one.help for one in cli.get_command(None, "search").params if one.opts[0] in _SHARED}
    return option.opts[0] in usual and option.help == usual[option.opts[0]]


def _options(params, context):
    records = filter(None, (one.get_help_record(context) for one in params if isinstance(one, click.Option)))
    rows = ["| `{}` | {} |".format(*(part.replace("|", r"\|") for part in record)) for record in records]
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


if __name__ == "__main__":
    known = set(RELEASED.read_text().splitlines()) if RELEASED.exists() else set()
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(known | surface())))
    REFERENCE.write_text(reference())
