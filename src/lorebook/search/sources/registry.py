"""The sources that a view may search. Adding and removing one are events, and the rest is derived."""

import json
import os
import re
from dataclasses import dataclass

from lorebook.base import paths
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.ids import derived_id, slug
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import FOLDER_ADDED, SOURCE_ADDED
from lorebook.store.kinds.items import forgotten
from lorebook.store.memory.declarations import declare, declared, known_domains
from lorebook.store.memory.project_keys import normalise_remote
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import Declaration
from lorebook.store.store import Store
from lorebook.store.table import Table


@dataclass(frozen=True)
class Source:
    """`location` is a folder or a URL. With no `branch` it follows HEAD. `identity` tells its clones and worktrees."""

    name: str
    location: str
    branch: str | None = None
    identity: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    persona: str = ""
    is_notes: bool = False
    """Whether it is a folder of notes, which is read without Git."""

    @property
    def is_cloned(self) -> bool:
        return not paths.is_absolute(self.location)

    @property
    def key(self) -> str:
        return derived_id(self.location)


def is_url(text: str) -> bool:
    return not os.path.exists(text) and ("://" in text or normalise_remote(text) is not None)


def without_credentials(url: str) -> str:
    """Remove passwords and tokens from a URL. The user name in an SSH address is needed and not secret, so it stays."""
    url = re.sub(r"(?i)^(https?://)(?:[^/]*|[^/:]*:(?!\d+/)[^@]*)@", r"\1", url).partition("?")[0]
    return re.sub(r"^([a-z+]+://[^/:@]*):[^/]*@", r"\1@", url)


def sources(database: Database, view: View) -> list[Source]:
    """The repositories in view."""
    return [source for source in of_any_kind(database, view) if not source.is_notes]


def note_folders(database: Database, view: View) -> list[Source]:
    return [source for source in of_any_kind(database, view) if source.is_notes]


def of_any_kind(database: Database, view: View) -> list[Source]:
    names, found = Names(database), dict[str, Source]()
    for row in declared(database, view.persona, view.reads, SOURCE_ADDED, FOLDER_ADDED):
        detail, before = json.loads(row.detail), found[row.name].domains if row.name in found else ()
        domains = tuple(dict.fromkeys((*before, names.domain(view.persona, row.domain))))
        identity, is_notes = tuple(detail["identity"]), row.kind == FOLDER_ADDED
        found[row.name] = Source(row.name, row.value, detail["branch"], identity, domains, view.persona, is_notes)
    return list(found.values())


def all_sources(database: Database) -> list[Source]:
    """The sources of every persona."""
    personas = dict.fromkeys(added.persona for added in Table(database, Declaration).find(kind=SOURCE_ADDED))
    return [source for persona in personas for source in sources(database, whole_view(database, persona))]


def all_note_folders(database: Database) -> list[Source]:
    personas = dict.fromkeys(added.persona for added in Table(database, Declaration).find(kind=FOLDER_ADDED))
    return [source for persona in personas for source in note_folders(database, whole_view(database, persona))]


def find_source(database: Database, view: View, name: str) -> Source:
    found = of_any_kind(database, view)
    for source in found:
        if name == source.name or source.location in (name, paths.real(name)):
            return source
    names = ", ".join(source.name for source in found)
    choices = f"Choose from: {names}" if found else "Add one with `lorebook source add`"
    raise NotFound(f"No source {name!r} was found from {view.domain}. {choices}.")


def add(store: Store, persona: str, wanted: Source) -> Source:
    """Adding a repository again only shares it with more domains."""
    with store.write() as drafts:
        known = of_any_kind(store.database, whole_view(store.database, persona))
        same = next((old for old in known if (old.location, old.branch) == (wanted.location, wanted.branch)), None)
        if (
            same
            and (same.is_notes or wanted.is_notes)
            and (same.is_notes, same.domains) != (wanted.is_notes, wanted.domains)
        ):
            raise InvalidInput(
                f"{same.location} is already a source for {', '.join(same.domains)}. "
                f"To add it differently, first run `lorebook source remove {same.name} --all`."
            )
        kind = FOLDER_ADDED if wanted.is_notes else SOURCE_ADDED
        base = slug(f"{wanted.name} {wanted.branch or ''}")[:60] or "source"
        names = (f"{base}-{number}" if number > 1 else base for number in range(1, len(known) + 2))
        name = same.name if same else next(name for name in names if name not in (source.name for source in known))
        detail = json.dumps({"branch": wanted.branch, "identity": wanted.identity})
        for domain in dict.fromkeys(wanted.domains):
            if not (same and domain in same.domains):
                drafts.append(declare(kind, persona, domain, name, wanted.location, detail))
    return find_source(store.database, whole_view(store.database, persona), name)


def remove(store: Store, view: View, name: str) -> Source:
    """Remove a source from the domains in view."""
    with store.write() as drafts:
        source = find_source(store.database, view, name)
        rows = declared(store.database, view.persona, view.reads, SOURCE_ADDED, FOLDER_ADDED)
        drafts += (forgotten(row.target) for row in rows if row.name == source.name)
    return source


def whole_view(database: Database, persona: str) -> View:
    return View(persona, "every domain", (), tuple(known_domains(database, persona)))
