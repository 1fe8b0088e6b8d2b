"""A person's verdict on a candidate: the only way from a proposed rule or digest to an active one."""

from lorebook.memory import entries
from lorebook.memory.entries import judged, standing_entry
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model.errors import InvalidInput, Refused
from lorebook.model.items import Item
from lorebook.model.times import to_milliseconds
from lorebook.model.views import View

VERDICTS = ("accept", "edit", "reject")


def review(store: Store, view: View, name: str, verdict: str, text: str | None) -> Item:
    """Returns the entry as it now stands. An edit is a new entry, in the user's words, that replaces the candidate."""
    if verdict not in VERDICTS or (verdict == "edit") != bool(text):
        raise InvalidInput("A verdict is accept, reject, or edit with the new text. Give one of those.")
    with store.write() as drafts:
        entry = standing_entry(store, view, name)
        if entry.state != "candidate":
            raise Refused(f"[{entry.id}] is not a candidate. `lorebook review` lists those that are.")
        if verdict == "accept":
            drafts.append(judged(entry.id, "active"))
        elif verdict == "reject":
            # It never held, not even as of a day on which it waited.
            drafts.append(judged(entry.id, "retracted", to_milliseconds(entry.time)))
    return entries.correct(store, view, entry.id, text) if text else Reader(store.database, view).entry(entry.id)


def roll_back(store: Store, view: View, name: str) -> Item:
    with store.write() as drafts:
        rule = standing_entry(store, view, name)
        if (rule.type, rule.state) != ("rule", "active"):
            raise Refused(f"[{rule.id}] is not an active rule. `lorebook rules list` shows those that are.")
        drafts.append(judged(rule.id, "retracted"))
    return Reader(store.database, view).entry(rule.id)
