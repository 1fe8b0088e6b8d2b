"""Saying that work is not done after all: reopening a task, or refusing an agent's report that it is finished."""

from lorebook.base.errors import Refused
from lorebook.base.ids import derived_id, new_id
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.kinds.entries import ENTRY_UNDONE
from lorebook.store.memory.entries import check_is_own, current_entry, opened_again, successor_body, written
from lorebook.store.memory.provenance import chain_of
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
        links = _closings(store, task.id)
        closers = reader.by_id([link.other for link in links]).values()
        # What was said in a session has evidence that undoing it would lose.
        own = {closer.id for closer in closers if (closer.origin, closer.status) == ("user", "accepted")}
        drafts += (ENTRY_UNDONE.draft([link.other, link.target], {}) for link in links if link.other in own)
        entry = task.id
        if not links or any(link.other not in own or link.target != task.id for link in links):
            drafts += opened_again(store, view, task, entry := new_id())
    return reader.entry(entry)


def refuse(store: Store, view: View, name: str) -> Item:
    """Replace a report with the user's word that the work is not done, and reopen the tasks that it had closed."""
    with store.write() as drafts:
        report = current_entry(store, view, name)
        if report.status != "reported_done":
            raise Refused(f"[{report.id}] is not work that an agent reported done. Only that can be refused.")
        body = successor_body(view, report, f"Reported done, but it is not: {report.text}", "event")
        drafts.append(written(entry := new_id(), body | {"status": "failed", "replaces": [report.id]}, [report.id]))
        wordings = _with_earlier_wordings(store, report.id)
        for task in chain_of(store, view, report.id):
            is_closed = (task.state, task.status) == ("active", "done")
            if is_closed and any(link.other in wordings for link in _closings(store, task.id)):
                check_is_own(view, task)
                drafts += opened_again(store, view, task, _reopened_id(entry, task.id))
    return Reader(store.database, view).entry(entry)


def reopened_by(store: Store, view: View, refusal: str) -> list[Item]:
    """The tasks that a refusal opened again, whatever has become of them since."""
    chain = chain_of(store, view, refusal)
    ids = {_reopened_id(refusal, task.id) for task in chain}
    return [task for task in chain if task.id in ids]


def _reopened_id(refusal: str, task: str) -> str:
    """Only its id ties a task to the refusal. If that were a source, forgetting the report would forget the task."""
    return derived_id("reopened", refusal, task)


def _closings(store: Store, task: str) -> list[Link]:
    """The links to what closed a task. If it was corrected afterwards, they start at the wording that it had then."""
    links = (store.table(Link).find(target=id, relation="closed_by") for id in _with_earlier_wordings(store, task))
    return next(filter(None, links), [])


def _with_earlier_wordings(store: Store, entry: str) -> list[str]:
    """An entry's id, and then those of the entries that it replaced, the nearest first."""
    ids = [entry]
    for id in ids:
        replaced = store.table(Link).find(other=id, relation="replaced_by")
        ids += [link.target for link in replaced if link.target not in ids]
    return ids
