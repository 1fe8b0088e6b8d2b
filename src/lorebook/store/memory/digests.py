"""Digests: summaries of several memories, made without a model. Each is a candidate until a person reviews it."""

from collections.abc import Sequence

from lorebook.base import times
from lorebook.base.errors import NotFound
from lorebook.base.ids import derived_id
from lorebook.base.values.formatting import clip
from lorebook.base.values.items import Item, Remembered
from lorebook.base.values.views import View
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.reader import Reader
from lorebook.store.state.drawn_items import STILL_OPEN
from lorebook.store.store import Store

_MOST_SOURCES = 12
_HEADINGS = {
    "decision": "Decided",
    "preference": "Preferred",
    "open": STILL_OPEN,
    "solution": "Solved",
    "failure": "Failed",
    "session_summary": "Sessions",
    "other": "Noted",
    "message": "The user said",
}


def reflect(store: Store, view: View, material: Sequence[Item], subject: str | None) -> Remembered:
    """Digest some items, the most relevant first. Raw prompts serve only where nothing has been distilled."""
    # A digest stays in its domain, and so takes nothing from another.
    own = [item for item in material if item.domain in view.own and item.state == "active"]
    entries = [item for item in own if item.kind == "entry" and item.type not in ("digest", "rule")]
    if not (chosen := entries or [item for item in own if item.role == "user" and item.kind == "message"]):
        raise NotFound(f"There is nothing to reflect on in {view.domain}. Look further back, or at another subject.")
    chosen = sorted(chosen[:_MOST_SOURCES], key=lambda item: (item.time, item.id))
    lines = [f"From {chosen[0].time.astimezone():%F} to {chosen[-1].time.astimezone():%F}."]
    for group, heading in _HEADINGS.items():
        if bullets := [f"- {clip(item.text, 160)} [{item.id}]" for item in chosen if _group(item) == group]:
            lines += [f"{heading}:", *bullets]
    sources = [item.id for item in chosen]
    digest = derived_id("digest", *sources)
    body = entry_body(view.persona, view.domain, "\n".join(lines), "digest", subject, "derived", times.now())
    with store.write() as drafts:
        while store.items.first(id=digest, text="") or store.items.first(id=digest, state="stale"):
            digest = derived_id(digest)  # That one was forgotten or is outdated, and the user asks for another.
        if not store.items.first(id=digest):
            drafts.append(written(digest, body, sources))
    return Remembered(**vars(Reader(store.database, view).entry(digest)), created=bool(drafts))


def _group(item: Item) -> str:
    group = "open" if item.status == "open" else item.type or item.kind
    return group if group in _HEADINGS else "other"
