"""A person's verdict on a candidate: the only way from a proposed rule or digest to an active one."""

from collections.abc import Callable

from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.redaction import clean
from lorebook.base.times import to_milliseconds
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.memory.entries import correct, current_entry, judged
from lorebook.store.reader import Reader
from lorebook.store.store import Store

VERDICTS = ("accept", "edit", "reject")
SYNONYMS = {"confirm": "accept", "retire": "reject"}


def review(store: Store, view: View, name: str, verdict: str, text: str | None, confirm: Callable[[str], None]) -> str:
    """Returns the id of the resulting entry. An edit is a new one, in the user's words, that replaces the old."""
    verdict = SYNONYMS.get(verdict, verdict)
    if verdict not in VERDICTS or (verdict == "edit") != bool(text):
        raise InvalidInput("A verdict is accept, reject, or edit with the new text. Give one of those.")
    with store.write() as drafts:
        entry = current_entry(store, view, name)
        if entry.state != "candidate" and not entry.needs_check:
            raise Refused(f"[{entry.id}] does not wait for review. `lorebook review` lists what does.")
        if text and clean(text) == entry.text:
            verdict, text = "accept", None
        if verdict == "reject":
            # A candidate never held, not even as of a day on which it waited.
            never = judged(entry.id, "retracted", to_milliseconds(entry.time))
            drafts.append(judged(entry.id, "stale") if entry.needs_check else never)
        elif verdict == "accept" and not entry.needs_check:
            drafts.append(judged(entry.id, "active"))
    result = correct(store, view, entry.id, text).id if text else entry.id
    if entry.needs_check and verdict != "reject":
        confirm(result)
    return result


def roll_back(store: Store, view: View, name: str) -> Item:
    with store.write() as drafts:
        rule = current_entry(store, view, name)
        if (rule.type, rule.state) != ("rule", "active"):
            raise Refused(f"[{rule.id}] is not an active rule. `lorebook rules list` shows those that are.")
        drafts.append(judged(rule.id, "retracted"))
    return Reader(store.database, view).entry(rule.id)
