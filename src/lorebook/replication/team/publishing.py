"""Creating records and reviews. Only an entry's own text and citations are shared, never the messages it quotes."""

from collections.abc import Iterator
from typing import cast

from lorebook.base import times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import CITED, derived_id, new_id
from lorebook.base.settings import Config
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.replication.team.record_store import TeamRecord, TeamRecordStore
from lorebook.replication.team.records import TYPES, Record, Shared, validate
from lorebook.store.memory.declarations import known_domains
from lorebook.store.memory.entries import anchors_of
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Link
from lorebook.store.store import Store

_PROPOSED_TYPES = ("decision", "failure", "discovery", "solution", "handoff")


def record(author: str, **fields: object) -> Record:
    given, now = {name: value for name, value in fields.items() if value is not None}, times.to_datetime(times.now())
    created = cast("Record", validate({"id": new_id(), "author": author, "valid_from": now} | given, "The record"))
    is_dated_wrongly = created.valid_from > now or (created.valid_until and created.valid_until <= created.valid_from)
    # A published entry's dates are not checked, since another machine's clock may have been ahead.
    if is_dated_wrongly and "id" not in given:
        raise InvalidInput("A record cannot start in the future, or end before it starts. Correct its dates.")
    return created


def review(of: TeamRecord, verdict: str, by: str, note: str = "") -> Shared:
    fields = {"record": of.id, "verdict": verdict, "by": by, "time": times.to_datetime(times.now()), "text": note}
    # The time is part of the id: one person's two machines would otherwise write different files of one name.
    return validate(fields | {"id": derived_id(of.id, verdict, by, str(fields["time"]))}, "The review")


def fields_of(store: Store, entry: Item) -> dict[str, object]:
    """The fields that a record takes from an entry. The id is derived, so publishing twice makes one record."""
    if entry.state != "active" or entry.origin == "team" or entry.type not in (*TYPES, "preference"):
        raise Refused(f"[{entry.id}] cannot be shared. Choose an active entry of your own: a {', '.join(TYPES)}.")
    linked = [link.other for link in store.table(Link).find(target=entry.id)]
    if entry.type == "digest" and store.items.first(id=linked, kind="message"):
        raise Refused(f"[{entry.id}] repeats raw conversation. Publish it in your own words.")
    anchors = anchors_of(store, entry.id)
    citations = (f"{anchor['commit'][:12]}:{anchor['path']}:{anchor['start']}-{anchor['end']}" for anchor in anchors)
    return {
        "id": derived_id("published", entry.id),
        "type": entry.type if entry.type in TYPES else "fact",
        # The ids that a digest cites mean nothing in another member's memory.
        "text": CITED.sub("", entry.text) if entry.type == "digest" else entry.text,
        "valid_from": entry.time,
        "valid_until": entry.until,
        "citations": list(dict.fromkeys(citations)),
    }


def propose(store: Store, config: Config, persona: str, team: str, records: TeamRecordStore, author: str) -> int:
    """Publish the distilled entries of the projects that opted in, and count the new ones."""
    known = records.shared()
    proposals = ((entry.id, fields_of(store, entry)) for entry in _proposable(store, config, persona, team))
    unknown = ((source, record(author, **fields)) for source, fields in proposals if fields["id"] not in known)
    return sum(records.take([proposed], [source]).new for source, proposed in unknown)


def _proposable(store: Store, config: Config, persona: str, team: str) -> Iterator[Item]:
    for domain in known_domains(store.database, persona):
        setting = config.of_domain(domain).explain("team-propose")
        if domain.startswith("project:") and (setting.value, setting.source) == (team, "project"):
            for entry in Reader(store.database, View.only(persona, domain)).entries():
                if (entry.origin, entry.state) == ("distilled", "active") and entry.type in _PROPOSED_TYPES:
                    yield entry
