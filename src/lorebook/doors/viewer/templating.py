"""The templates' environment. Everything is escaped, unless `markup.py` made it."""

from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from lorebook import hosts
from lorebook.base import paths
from lorebook.base.values.citations import note_on
from lorebook.base.values.formatting import clip, counted, hit_snippets, shorten
from lorebook.base.values.sessions import line_ranges
from lorebook.doors.extracts import undecorated
from lorebook.doors.viewer import markup
from lorebook.search.sessions.statements import plain

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def _when(time: datetime, with_hour: bool = False) -> str:
    local = time.astimezone()
    return f"{local.day} {local:%b %Y}" + f", {local:%H:%M}" * with_hour


def host_name(host: str | None) -> str:
    return hosts.get(host).title if host in hosts.NAMES else host or "Imported"


TEMPLATES.filters |= {
    "when": _when,
    "host": host_name,
    "number": "{:,}".format,
    "counted": counted,
    "words": lambda name: name.replace("_", " "),
    "place": lambda domain: domain.removeprefix("project:"),
    "clip": clip,
    "shorten": shorten,
    "snippets": hit_snippets,
    "note": note_on,
    "markdown": markup.markdown,
    "highlight": markup.highlighted,
    "without_ids": markup.without_ids,
    "compact": lambda text: "\n".join(line for line in text.splitlines() if line.strip()),
    "undecorated": undecorated,
    "prose": plain,
    "lines": line_ranges,
    "code": markup.code,
    "commands": markup.with_commands,
}
# A file inside its project is recorded by its path from the project's top.
TEMPLATES.tests["outside_project"] = lambda path: paths.is_absolute(path) or path.startswith("../")
