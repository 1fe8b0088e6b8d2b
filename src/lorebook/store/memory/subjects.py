"""Subjects: what entries are about. One exists from its first use, in the domains in which it is used."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches

from lorebook.base import limits
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.ids import slug
from lorebook.base.redaction import clean
from lorebook.base.times import to_datetime
from lorebook.base.values.items import SUBJECT_TYPES
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import SUBJECT_DESCRIBED, SUBJECT_RENAMED
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.reader import STANDING
from lorebook.store.state.renames import Names
from lorebook.store.store import Store


@dataclass(frozen=True)
class Subject:
    """`entries` counts its active and candidate entries, and `last` is the time of the latest entry."""

    name: str
    type: str = "topic"
    display: str | None = None
    aliases: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    entries: int = 0
    last: datetime | None = None


@dataclass(frozen=True)
class Renamed:
    """`events` are the ids with which to undo it, one for each domain."""

    old: str
    subject: Subject
    events: list[str]


def subjects(database: Database, view: View) -> dict[str, Subject]:
    names, found = Names(database), dict[str, Subject]()

    def seen(name: str, domain: str) -> Subject:
        subject = found.get(name, Subject(name))
        former = (alias for alias, present in names.aliases(view.persona, domain).items() if present == name)
        aliases, domains = sorted({*subject.aliases, *former}), sorted({*subject.domains, domain})
        return replace(subject, aliases=tuple(aliases), domains=tuple(domains))

    in_view = "persona = ? AND kind = 'entry' AND domain IN (SELECT value FROM json_each(?))"
    entries = f"items WHERE {in_view} AND subject IS NOT NULL AND text != ''"
    sql = f"SELECT domain, subject, sum({STANDING}), max(time) FROM {entries} GROUP BY 1, 2 ORDER BY 4"
    for domain, name, count, time in database.rows(sql, view.persona, json.dumps(view.reads)):
        subject = seen(name, domain)
        found[name] = replace(subject, entries=subject.entries + count, last=to_datetime(time))
    descriptions = declared(database, view.persona, view.reads, SUBJECT_DESCRIBED)
    described = [(names.subject(view.persona, row.domain, row.name), row) for row in descriptions]
    # A description under the current name overrides that of a subject that was merged into it.
    for name, row in sorted(described, key=lambda pair: pair[0] == pair[1].name):
        subject = seen(name, names.domain(view.persona, row.domain))
        found[name] = replace(subject, type=row.value or subject.type, display=row.detail or subject.display)
    return dict(sorted(found.items()))


def present_name(database: Database, view: View, name: str) -> str:
    """A subject's slug, after any renaming. It need not exist."""
    return Names(database).present(view, slug(clean(name)))


def known(database: Database, view: View, name: str) -> Subject:
    found, wanted = subjects(database, view), present_name(database, view, name)
    if wanted not in found:
        advice = "To make a new one, remember something about it, or run `lorebook subjects add`."
        raise NotFound(f"No subject {wanted or name!r}.{nearest(wanted, found)} {advice}")
    return found[wanted]


def nearest(name: str, known: Collection[str]) -> str:
    """A sentence that names the closest of some names, if there are any."""
    containing = (other for other in known if name and name in other)
    close = dict.fromkeys([*get_close_matches(name, known, 5, 0.5), *containing])
    return f" The nearest: {', '.join(list(close)[:5] or get_close_matches(name, known, 5, 0))}." if known else ""


def add(store: Store, view: View, name: str, type: str | None, display: str | None, aliases: Sequence[str]) -> Subject:
    """Register a subject, or say more about one that exists."""
    if type not in (None, *SUBJECT_TYPES):
        raise InvalidInput(f"No subject type {type!r}. Choose from: {', '.join(SUBJECT_TYPES)}.")
    with store.write() as drafts:
        name, found = present_name(store.database, view, _valid_slug(name)), subjects(store.database, view)
        display = " ".join(clean(display or "").split())[: limits.SUBJECT_CHARACTERS]
        old = found.get(name)
        domains = old.domains if old else (view.domain,)
        if not old or type not in (None, old.type) or display not in ("", old.display):
            for domain in domains:
                drafts.append(declare(SUBJECT_DESCRIBED, view.persona, domain, name, type or "", display))
        for alias in map(_valid_slug, aliases):
            holder = present_name(store.database, view, alias)
            if holder != name and holder in found:
                raise Refused(f"{alias} is a subject already. Join the two with `lorebook subjects merge`.")
            if holder != name:
                drafts += (declare(SUBJECT_RENAMED, view.persona, domain, alias, name) for domain in domains)
    return subjects(store.database, view)[name]


def rename(store: Store, view: View, old: str, new: str, *, merging: bool) -> Renamed:
    """Rename or merge a subject. The old name becomes an alias, so later entries that use it get the new one."""
    with store.write() as drafts:
        source, new = known(store.database, view, old), _valid_slug(new)
        holder = present_name(store.database, view, new)
        if merging:
            new = known(store.database, view, new).name
        elif holder != source.name and holder in subjects(store.database, view):
            raise Refused(f"{new} is a subject already. Join the two with `lorebook subjects merge`.")
        if new == source.name:
            raise Refused(f"{old} is called {new} already. Give another name.")
        drafts += (declare(SUBJECT_RENAMED, view.persona, domain, source.name, new) for domain in source.domains)
    return Renamed(source.name, subjects(store.database, view)[new], [draft.refs[0] for draft in drafts])


def _valid_slug(name: str) -> str:
    if not 0 < len(found := slug(clean(name))) <= limits.SUBJECT_CHARACTERS:
        advice = f"Use 1 to {limits.SUBJECT_CHARACTERS} letters, digits and hyphens."
        raise InvalidInput(f"{name[:40]!r} cannot name a subject. {advice}")
    return found
