"""The rules for remembering, correcting and forgetting."""

import json
from collections.abc import Sequence
from typing import Literal, cast

from lorebook.base import limits, times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import new_id, slug
from lorebook.base.redaction import clean
from lorebook.base.values.items import ENTRY_TYPES, Item, Remembered, Session, State, Status
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.kinds.capture import CAPTURE_PAUSED, CAPTURE_RESUMED
from lorebook.store.kinds.entries import (
    ENTRY_ANCHORED,
    ENTRY_JUDGED,
    ENTRY_PINNED,
    ENTRY_UNDONE,
    ENTRY_WRITTEN,
    EntryBody,
    StoredAnchor,
)
from lorebook.store.kinds.items import forgotten
from lorebook.store.log.events import Draft
from lorebook.store.memory.rival_assertions import check_can_hold_again, check_can_undo
from lorebook.store.reader import STANDING, Reader
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import Anchored, Link, Use
from lorebook.store.store import Store

Author = Literal["user", "agent"]

_NEED_REVIEW = ("rule", "digest")


def remember(
    store: Store, view: View, text: str, *, type: str, subject: str | None, domain: str | None, origin: Author
) -> Remembered:
    if domain is None:
        domain = PERSONAL if type == "preference" and view.may_write(PERSONAL) else view.domain
    if not view.may_write(domain):
        raise Refused(f"From {view.domain}, nothing can be remembered in {domain}. Remember it where you are.")
    body = entry_body(view.persona, domain, text, type, subject, origin, times.now())
    with store.write() as drafts:
        body["subject"] = body["subject"] and Names(store.database).subject(view.persona, domain, body["subject"])
        sql = (
            "SELECT state, id FROM items WHERE persona = ? AND domain IN (SELECT value FROM json_each(?)) "
            f"AND {STANDING} AND kind = 'entry' AND text = ? AND type = ? AND subject IS ? AND status IS NOT 'done'"
        )
        domains = json.dumps(view.own if domain in view.own else [domain])
        same = dict(store.database.rows(sql, view.persona, domains, body["text"], type, body["subject"]))
        if not (entry := same.get("active") or same.get(body["state"])):
            entry = new_id()
            # The user's own words confirm a candidate, and take its place.
            drafts.append(written(entry, body | {"replaces": [same["candidate"]]} if "candidate" in same else body))
    return Remembered(**vars(Reader(store.database, view).by_id([entry])[entry]), created=bool(drafts))


def correct(store: Store, view: View, name: str, text: str) -> Item:
    with store.write() as drafts:
        old = current_entry(store, view, name)
        if old.predicate:
            raise Refused(f"[{old.id}] is an assertion. Change it with `lorebook graph save` or `graph retract`.")
        check_correction(text)
        if clean(text) == old.text:
            return old  # A new entry in the same words would only lose the evidence.
        body = successor_body(view, old, text, str(old.type))
        body |= {"status": cast("Status | None", old.status), "session": old.session}
        if old.type == "rule" and old.origin != "user":
            body["origin"] = "edited"  # Rewording a proposed rule does not make it hold in more places.
        drawn_on = store.table(Link).find(target=old.id, relation="draws_on")
        sources = sorted(link.other for link in drawn_on) if old.type == "digest" else []
        drafts.append(written(entry := new_id(), body | {"replaces": [old.id]}, sources))
        drafts += carried_over(store, old.id, entry)
    return Reader(store.database, view).by_id([entry])[entry]


def finish(store: Store, view: View, name: str) -> Item:
    with store.write() as drafts:
        old = current_entry(store, view, name)
        if old.status == "open":
            body = successor_body(view, old, f"{'Done' if old.type == 'task' else 'Settled'}: {old.text}", "event")
            body["closes"] = [old.id]
        elif old.status in ("reported_done", "requested"):
            body = successor_body(view, old, old.text, str(old.type)) | {"replaces": [old.id]}
        else:
            raise Refused(f"[{old.id}] is not open. `lorebook log --status open` lists what is.")
        drafts.append(written(entry := new_id(), body | {"status": "accepted"}, [old.id]))
    return Reader(store.database, view).by_id([entry])[entry]


def undo(store: Store, view: View, name: str) -> list[str]:
    """Retract an entry, and return the ids of those that it had replaced or closed; or undo its retraction."""
    reader = Reader(store.database, view)
    with store.write() as drafts:
        if (found := reader.by_id([name], include_past=True).get(name)) and found.state in ("retracted", "stale"):
            check_is_own(view, found)
            if (found.type, found.state) == ("digest", "stale"):
                raise Refused(
                    f"[{name}] is outdated, since one of its entries changed. `lorebook reflect` makes a new one."
                )
            if found.predicate:
                check_can_hold_again(store, view, found)
            drafts.append(judged(name, "candidate" if found.type in _NEED_REVIEW else "active"))
            return [name]
        links = store.table(Link).find(other=name, relation=("replaced_by", "closed_by"))
        restored = list(reader.by_id([link.target for link in links], include_past=True))
        # A forgotten entry is hidden, but its replacing or closing of others can still be undone.
        is_forgotten = store.items.first(id=name, text="")
        entry = name if restored and is_forgotten else current_entry(store, view, name).id
        check_can_undo(store, view, entry)
        drafts.append(ENTRY_UNDONE.draft((entry, *restored), {}))
        for task in _corrected_while_closed(store, reader, links):
            restored.append(reopened := new_id())
            drafts += opened_again(store, view, task, reopened)
    return list(reader.by_id(restored))


def _corrected_while_closed(store: Store, reader: Reader, links: Sequence[Link]) -> list[Item]:
    """The present wordings of the tasks that only these links close. They were written as done, and would stay so."""
    find = store.table(Link).find
    closed = [link.target for link in links if link.relation == "closed_by"]
    ids, found = [id for id in closed if len(find(target=id, relation="closed_by")) == 1], dict[str, Item]()
    while ids:
        later = reader.by_id([link.other for link in find(target=ids, relation="replaced_by")], include_past=True)
        # A wording that was closed by something of its own had been reopened.
        ids = [id for id, it in later.items() if it.status == "done" and not find(target=id, relation="closed_by")]
        ids = [id for id in ids if id not in found]
        found |= {id: later[id] for id in ids}
    return [task for task in found.values() if task.state == "active"]


def forget(store: Store, view: View, name: str, *, dry_run: bool = False) -> list[str]:
    """Hide an item or a session, with the entries that were drawn from it. Returns their ids."""
    with store.write() as drafts:
        found = Reader(store.database, view).get(name)
        items = found.messages if isinstance(found, Session) else (found,)
        _check_is_changeable(view, items)
        if isinstance(found, Item) and found.kind == "note" and "/" not in (found.ref or ""):
            raise Refused(f"{found.ref} is part of the persona. Edit that file to change what it says.")
        ids = [item.id for item in items]
        # A provisional copy would come back if the import that replaced it were undone.
        copies = sorted(store.log.with_copies(ids).difference(ids))
        ids += (row.id for row in store.items.by_id(store.log.drawn_from([*ids, *copies])).values() if row.text)
        if not dry_run:
            drafts += block_backfill(found.id) if isinstance(found, Session) else []
            drafts += [forgotten(item_id) for item_id in (*ids, *copies)]
    return ids


def block_backfill(session: str, since: int = 0, until: int | None = None) -> list[Draft]:
    """Events that stop a back-fill from importing a forgotten session, whose transcript may hold more turns."""
    pause, times_of = new_id(), {CAPTURE_PAUSED: since, CAPTURE_RESUMED: until or times.now()}
    return [kind.draft([pause], {"scope": session, "time": time}) for kind, time in times_of.items()]


def erased_turns_scope(session: str) -> str:
    """The scope of the pauses that say when something was said that is now erased. No transcript is of this session."""
    return f"session:{session} erased"


def entry_body(
    persona: str, domain: str, text: str, type: str, subject: str | None, origin: str, time: int
) -> EntryBody:
    if origin != "team":
        check_is_no_team(domain)
    if type not in ENTRY_TYPES:
        raise InvalidInput(f"No entry type {type!r}. Choose from: {', '.join(ENTRY_TYPES)}.")
    if not (text := clean(text)):
        raise InvalidInput("There is nothing to remember. Give some text that is not marked <private>.")
    if len(text) > limits.ENTRY_CHARACTERS:
        raise InvalidInput(
            f"An entry holds at most {limits.ENTRY_CHARACTERS:,} characters. Save longer text as a note in the "
            "persona's memory folder."
        )
    return {
        "persona": persona,
        "domain": domain,
        "time": time,
        "origin": origin,
        # A model may be repeating something that it read, so its rules wait for a person.
        "state": "candidate" if origin != "user" and type in _NEED_REVIEW else "active",
        "type": type,
        "status": "open" if type in ("task", "question") else None,
        "subject": slug(clean(subject or "")) or None,
        "text": text,
    }


def written(entry: str, body: EntryBody, sources: Sequence[str] = ()) -> Draft:
    """The event for a new entry. What it quotes is among its sources."""
    refs = dict.fromkeys((entry, *body.get("replaces", ()), *body.get("closes", ())))
    quoted = (span["message"] for span in body.get("quotations", ()))
    return ENTRY_WRITTEN.draft(refs, body, dict.fromkeys((*quoted, *sources)))


def judged(entry: str, state: State, time: int | None = None) -> Draft:
    return ENTRY_JUDGED.draft([entry], {"state": state, "time": times.now() if time is None else time})


def carried_over(store: Store, old: str, new: str) -> list[Draft]:
    """The events that give an entry's anchors and its pin to the one that replaces it."""
    drafts = [ENTRY_ANCHORED.draft([new], {"anchors": anchors})] if (anchors := anchors_of(store, old)) else []
    if store.table(Use).first(target=old, pinned=True):
        drafts.append(ENTRY_PINNED.draft([new], {"pinned": True}))
    return drafts


def opened_again(store: Store, view: View, task: Item, entry: str) -> list[Draft]:
    body = successor_body(view, task, task.text, str(task.type))
    body |= {"status": "open", "session": task.session, "replaces": [task.id]}
    return [written(entry, body, [task.id]), *carried_over(store, task.id, entry)]


def anchors_of(store: Store, entry: str) -> list[StoredAnchor]:
    return [anchor for row in store.table(Anchored).find(target=entry) for anchor in json.loads(row.anchors)]


def current_entry(store: Store, view: View, name: str) -> Item:
    found = Reader(store.database, view).entry(name)
    check_is_own(view, found)
    if found.state == "superseded":
        raise Refused(f"[{found.id}] was replaced by [{found.replaced_by}]. Use that one, or undo it.")
    if found.state in ("retracted", "stale"):
        raise Refused(f"[{found.id}] is {found.state}. `lorebook undo {found.id}` brings it back.")
    return found


def check_correction(text: str) -> None:
    if not text.strip():
        raise InvalidInput("The correction is empty. Type the new text, or forget the entry if none of it is true.")


def check_is_no_team(domain: str) -> None:
    if domain.startswith("team:"):
        raise Refused("A team's memory changes only by review. Offer this to it with `lorebook team publish`.")


def check_is_own(view: View, item: Item) -> None:
    _check_is_changeable(view, [item])
    if item.origin == "team":
        raise Refused(f"[{item.id}] is the team's. Use `lorebook team activate`, `supersede` or `feedback`.")


def _check_is_changeable(view: View, items: Sequence[Item]) -> None:
    for item in items:
        # Anybody may hide a team's record from their own agents.
        if item.domain in view.granted and item.origin != "team":
            raise Refused(f"[{item.id}] is in {item.domain}, which {view.domain} may only read. Change it from there.")


def successor_body(view: View, old: Item, text: str, type: str) -> EntryBody:
    return entry_body(view.persona, old.domain, text, type, old.subject, "user", times.now())
