"""Saying that work is not done after all: reopening a task, or refusing an agent's report that it is finished."""

from lorebook.base.errors import Refused
from lorebook.base.ids import new_id
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.kinds.entries import ENTRY_UNDONE
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import carried_over, current_entry, successor_body, written
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Link
from lorebook.store.store import Store


def reopen(store: Store, view: View, name: str) -> Item:
    """Returns the open task. It is a new entry, unless the user had closed it and that can simply be undone."""
    reader = Reader(store.database, view)
    with store.write() as drafts:
        task = current_entry(store, view, name)
        if task.status != "done":
            raise Refused(f"[{task.id}] is not a closed task or question. Only those can be reopened.")
        ids = [link.other for link in store.table(Link).find(target=task.id, relation="closed_by")]
        closers = [it for it in reader.by_id(ids).values() if (it.origin, it.status) == ("user", "accepted")]
        if ids and len(closers) == len(ids):
            drafts += (ENTRY_UNDONE.draft([closer.id, task.id], {}) for closer in closers)
            entry = task.id
        else:
            # What closed it was said in a session, and has evidence that undoing it would lose.
            drafts += _opened_again(store, view, task, entry := new_id())
    return reader.entry(entry)


def refuse(store: Store, view: View, name: str) -> Item:
    """Replace a report with the user's word that the work is not done, and reopen the tasks that it had closed."""
    reader = Reader(store.database, view)
    with store.write() as drafts:
        report = current_entry(store, view, name)
        if report.status != "reported_done":
            raise Refused(f"[{report.id}] is not work that an agent reported done. Only that can be refused.")
        body = successor_body(view, report, f"Reported done, but it is not: {report.text}", "event")
        drafts.append(written(entry := new_id(), body | {"status": "failed", "replaces": [report.id]}, [report.id]))
        closed = [link.target for link in store.table(Link).find(other=report.id, relation="closed_by")]
        for task in reader.by_id(closed).values():
            drafts += _opened_again(store, view, task, new_id(), entry)
    return reader.entry(entry)


def _opened_again(store: Store, view: View, task: Item, entry: str, *causes: str) -> list[Draft]:
    body = successor_body(view, task, task.text, str(task.type))
    body |= {"status": "open", "session": task.session, "replaces": [task.id]}
    return [written(entry, body, [task.id, *causes]), *carried_over(store, task.id, entry)]
