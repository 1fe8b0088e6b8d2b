"""Other memory services, which a search can ask as well. They are never written to.

A provider is a function in the entry point group `lorebook.providers`. It is given a query, a limit and its table from
config.toml, and yields pairs of an id and a text.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import entry_points
from itertools import islice
from typing import Any

from lorebook.base.errors import NotFound
from lorebook.base.redaction import clean
from lorebook.base.values.findings import Finding
from lorebook.base.values.formatting import clip
from lorebook.base.values.search import Suggestion

TIMEOUT = 3.0
_MOST = 5
_PROBE = "lorebook doctor"


def ask(tables: Mapping[str, Mapping[str, Any]], query: str) -> tuple[list[Suggestion], list[str]]:
    """Return the providers' suggestions, and a warning for each that failed. No provider can fail the search."""
    found, failures = _ask_all(tables, query)
    return found, [f"The provider {name} was left out. {cause}" for name, cause in failures.items()]


def examine(tables: Mapping[str, Mapping[str, Any]]) -> Iterator[Finding]:
    """Try each with a search, since a health route says nothing of its key or its scope."""
    _, failures = _ask_all(tables, _PROBE)
    for name, table in tables.items():
        facets = {"name": name, "kind": table.get("kind", name), "answers": name not in failures}
        if cause := failures.get(name):
            fix = f"Start it, or correct or remove [providers.{name}] in config.toml."
            yield Finding("providers", "warning", f"{name} is left out of searches. {cause}", fix, facets)
        else:
            yield Finding("providers", "ok", f"{name} answered a search.", None, facets)


def _ask_all(tables: Mapping[str, Mapping[str, Any]], query: str) -> tuple[list[Suggestion], dict[str, str]]:
    """The suggestions, and for each provider that failed the cause."""
    pool = ThreadPoolExecutor(len(tables) or 1)
    asked = {name: pool.submit(_ask, name, table, clean(query)) for name, table in tables.items()}
    pool.shutdown(wait=False)
    found, failures = [], {}
    for name, future in asked.items():
        try:
            found += future.result(TIMEOUT + 0.5)
        except Exception as error:
            failures[name] = clip(clean(str(error) or "It took too long."), 300)
    return found, failures


def _ask(name: str, table: Mapping[str, Any], query: str) -> list[Suggestion]:
    known, kind = entry_points(group="lorebook.providers"), table.get("kind", name)
    if kind not in known.names:
        raise NotFound(f"There is no provider of the kind {kind!r}. Choose from: {', '.join(sorted(known.names))}.")
    pairs = islice(known[kind].load()(query, _MOST, table), _MOST)
    return [Suggestion(name, clip(clean(str(id)), 100), clip(clean(str(text)), 1_000)) for id, text in pairs]
