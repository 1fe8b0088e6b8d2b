"""The rules for remembering, correcting and forgetting."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from lorebook.log.events import Body, Draft, EventKind
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model import times
from lorebook.model.errors import InvalidInput, Refused
from lorebook.model.ids import derived_id, new_id, slug
from lorebook.model.items import ENTRY_TYPES, STATUSES, Item, Remembered, Session
from lorebook.model.views import PERSONAL, View
from lorebook.redaction import clean

Author = Literal["user", "agent"]

LONGEST_ENTRY = 20_000


def remember(
    store: Store, view: View, text: str, *, type: str, subject: str | None, domain: str | None, origin: Author
) -> Remembered:
    if domain is None:
        domain = PERSONAL if type == "preference" and view.may_write(PERSONAL) else view.domain
    if not view.may_write(domain):
        raise Refused(f"From {view.domain}, nothing can be remembered in {domain}. Leave the domain out.")
    body = entry_body(view.persona, domain, text, type, subject, origin, times.now())
    with store.write() as drafts:
        same = dict(
            store.database.rows(
                "SELECT state, id FROM items WHERE persona = ? AND domain IN (SELECT value FROM json_each(?)) "
                "AND kind = 'entry' AND text = ? AND type = ? AND subject IS ? AND status IS NOT 'done'",
                *(view.persona, json.dumps(view.own if domain in view.own else [domain])),
                *(body["text"], type, body["subject"]),
            )
        )
        if not (entry := same.get("active") or same.get(body["state"])):
            entry = new_id()
            # The user's own words confirm a candidate, and take its place.
            drafts.append(written(entry, body | ({"replaces": [same["candidate"]]} if "candidate" in same else {})))
    return Remembered(**vars(Reader(store.database, view).by_id([entry])[entry]), created=bool(drafts))


def restore(store: Store, persona: str, domain: str, exported: Mapping[str, Any]) -> bool:
    """Write an exported entry under its own id, unless that id is known here, and say whether it was new."""
    origin = exported["origin"] if exported.get("origin") in ("user", "distilled") else "agent"
    type, subject = str(exported.get("type")), str(exported.get("subject") or "")
    body = entry_body(persona, domain, exported["text"], type, subject, origin, exported["time"])
    if exported.get("status") in STATUSES:
        body["status"] = exported["status"]
    with store.write() as drafts:
        if not store.database.value("SELECT 1 FROM items WHERE id = ?", exported["id"]):
            drafts.append(written(exported["id"], body))
    return bool(drafts)


def correct(store: Store, view: View, name: str, text: str) -> Item:
    with store.write() as drafts:
        old = _standing_entry(store, view, name)
        body = _following(view, old, text, str(old.type)) | {"status": old.status, "session": old.session}
        drafts.append(written(entry := new_id(), body | {"replaces": [old.id]}))
    return Reader(store.database, view).by_id([entry])[entry]


def finish(store: Store, view: View, name: str) -> Item:
    with store.write() as drafts:
        old = _standing_entry(store, view, name)
        if old.status == "open":
            body = _following(view, old, f"{'Done' if old.type == 'task' else 'Settled'}: {old.text}", "event")
            body["closes"] = [old.id]
        elif old.status in ("reported_done", "requested"):
            body = _following(view, old, old.text, str(old.type)) | {"replaces": [old.id]}
        else:
            raise Refused(f"[{old.id}] is not open. `lorebook log --status open` lists what is.")
        drafts.append(written(entry := new_id(), body | {"status": "accepted"}))
    return Reader(store.database, view).by_id([entry])[entry]


def undo(store: Store, view: View, name: str) -> list[str]:
    """Retract an entry, and return the ids of those that it had replaced or closed."""
    with store.write() as drafts:
        sql = "SELECT target FROM links WHERE other = ? AND relation IN ('replaced_by', 'closed_by')"
        restored = list(Reader(store.database, view).by_id(store.database.column(sql, name), replaced_too=True))
        # An entry that was forgotten is out of sight, but what it did can still be undone.
        is_forgotten = store.database.value("SELECT state = 'retracted' FROM items WHERE id = ?", name)
        entry = name if restored and is_forgotten else _standing_entry(store, view, name).id
        drafts.append(Draft(EventKind.ENTRY_UNDONE, (entry, *restored), {}))
    return restored


def forget(store: Store, view: View, name: str) -> list[str]:
    """Hide an item or a session, with the entries and summaries that were distilled from it. Returns their ids."""
    with store.write() as drafts:
        found = Reader(store.database, view).get(name)
        if isinstance(found, Session):
            ids = [item.id for item in found.messages]
            # Its transcript may hold more than was captured, which a back-fill must not bring in.
            for kind, time in ((EventKind.CAPTURE_PAUSED, 0), (EventKind.CAPTURE_RESUMED, times.now())):
                drafts.append(Draft(kind, (derived_id("pause", found.id),), {"scope": found.id, "time": time}))
        elif found.kind == "note" and "/" not in (found.ref or ""):
            raise Refused(f"{found.ref} is part of the persona. Edit that file to change what it says.")
        else:
            ids = [found.id]
        ids += store.database.column(
            "WITH gone AS (SELECT * FROM items WHERE id IN (SELECT value FROM json_each(?)) AND kind = 'message') "
            "SELECT id FROM items WHERE state != 'retracted' AND id IN ("
            "SELECT target FROM links WHERE relation = 'quotes' AND other IN (SELECT id FROM gone) UNION "
            "SELECT summary.id FROM gone JOIN items AS summary USING (session, persona, domain) "
            "WHERE summary.kind = 'entry' AND summary.time >= gone.time)",
            json.dumps(ids),
        )
        drafts += [Draft(EventKind.ITEM_FORGOTTEN, (item_id,), {}) for item_id in ids]
    return ids


def entry_body(persona: str, domain: str, text: str, type: str, subject: str | None, origin: str, time: int) -> Body:
    if type not in ENTRY_TYPES:
        raise InvalidInput(f"No entry type {type!r}. Choose from: {', '.join(ENTRY_TYPES)}.")
    if not (text := clean(text)):
        raise InvalidInput("There is nothing to remember. Give some text that is not marked <private>.")
    if len(text) > LONGEST_ENTRY:
        raise InvalidInput(
            f"An entry holds at most {LONGEST_ENTRY:,} characters. Save longer text as a note in the "
            "persona's memory folder."
        )
    return {
        "persona": persona,
        "domain": domain,
        "time": time,
        "origin": origin,
        # A model may be repeating something that it read, so its rules wait for a person.
        "state": "candidate" if origin != "user" and type in ("rule", "digest") else "active",
        "type": type,
        "status": "open" if type in ("task", "question") else None,
        "subject": slug(clean(subject or "")) or None,
        "text": text,
    }


def written(entry: str, body: Body) -> Draft:
    """The event for a new entry. It refers to all that the entry affects or draws on."""
    quoted = (span["message"] for span in body.get("quotations", ()))
    refs = dict.fromkeys((entry, *body.get("replaces", ()), *body.get("closes", ()), *quoted))
    return Draft(EventKind.ENTRY_WRITTEN, tuple(refs), body)


def _standing_entry(store: Store, view: View, name: str) -> Item:
    found = Reader(store.database, view).get(name)
    if isinstance(found, Session) or found.kind != "entry":
        raise InvalidInput(f"{name} is not an entry. `lorebook log` lists the entries.")
    if found.state == "superseded":
        raise Refused(f"[{found.id}] was replaced by [{found.replaced_by}]. Use that one, or undo it.")
    return found


def _following(view: View, old: Item, text: str, type: str) -> Body:
    return entry_body(view.persona, old.domain, text, type, old.subject, "user", times.now())
