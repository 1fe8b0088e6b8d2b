"""The rules for remembering and forgetting."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from lorebook.log.events import Body, Draft, EventKind
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model import times
from lorebook.model.errors import InvalidInput, Refused
from lorebook.model.ids import derived_id, new_id, slug
from lorebook.model.items import ENTRY_TYPES, Remembered, Session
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
    body = _body(view.persona, domain, text, type, subject, origin, times.now())
    with store.write() as drafts:
        same = dict(
            store.database.rows(
                "SELECT state, id FROM items WHERE persona = ? AND domain IN (SELECT value FROM json_each(?)) "
                "AND kind = 'entry' AND text = ? AND type = ? AND subject IS ?",
                *(view.persona, json.dumps(view.own if domain in view.own else [domain])),
                *(body["text"], type, body["subject"]),
            )
        )
        if not (entry := same.get("active") or same.get(body["state"])):
            entry = new_id()
            # The user's own words confirm a candidate, and take its place.
            drafts.append(Draft(EventKind.ENTRY_WRITTEN, (entry, *filter(None, [same.get("candidate")])), body))
    return Remembered(**vars(Reader(store.database, view).by_id([entry])[entry]), created=bool(drafts))


def restore(store: Store, persona: str, domain: str, exported: Mapping[str, Any]) -> bool:
    """Write an exported entry under its own id, unless that id is known here, and say whether it was new."""
    origin: Author = "user" if exported.get("origin") == "user" else "agent"
    type, subject = str(exported.get("type")), str(exported.get("subject") or "")
    body = _body(persona, domain, exported["text"], type, subject, origin, exported["time"])
    with store.write() as drafts:
        if not store.database.value("SELECT 1 FROM items WHERE id = ?", exported["id"]):
            drafts.append(Draft(EventKind.ENTRY_WRITTEN, (exported["id"],), body))
    return bool(drafts)


def forget(store: Store, view: View, name: str) -> list[str]:
    """Hide an item, or all the messages of a session, and return their ids."""
    with store.write() as drafts:
        found = Reader(store.database, view).get(name)
        items = found.messages if isinstance(found, Session) else (found,)
        if items[0].kind == "note" and "/" not in (items[0].ref or ""):
            raise Refused(f"{items[0].ref} is part of the persona. Edit that file to change what it says.")
        ids = tuple(item.id for item in items)
        drafts += [Draft(EventKind.ITEM_FORGOTTEN, (item_id,), {}) for item_id in ids]
        if isinstance(found, Session):
            # Its transcript may hold more than was captured, which a back-fill must not bring in.
            for kind, time in ((EventKind.CAPTURE_PAUSED, 0), (EventKind.CAPTURE_RESUMED, times.now())):
                drafts.append(Draft(kind, (derived_id("pause", found.id),), {"scope": found.id, "time": time}))
    return list(ids)


def _body(persona: str, domain: str, text: str, type: str, subject: str | None, origin: Author, time: int) -> Body:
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
        # An agent may be repeating something that it read, so its rules wait for a person.
        "state": "candidate" if origin != "user" and type in ("rule", "digest") else "active",
        "type": type,
        "subject": slug(clean(subject or "")) or None,
        "text": text,
    }
