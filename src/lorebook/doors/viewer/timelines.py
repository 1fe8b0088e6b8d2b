"""A history as the viewer shows it: each entry once, with what has happened to it since."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lorebook.base.values.items import Item
from lorebook.store.memory.history import Step


@dataclass
class Row:
    """An entry's creation or a subject's renaming. An entry that only says that a task is closed has no row."""

    step: Step
    replaces: list[Item] = field(default_factory=list)
    closes: list[Item] = field(default_factory=list)
    later: list[Step] = field(default_factory=list)


def by_entry(steps: Sequence[Step]) -> list[Row]:
    """The newest comes first."""
    rows = {step.id: Row(step) for step in steps if step.creates or step.entry is None}
    entries = {step.id: step.entry for step in steps if step.entry}
    for step in steps:
        closed = [entries[id] for id in step.closes if id in entries]
        for task in closed:
            rows[task.id].later.append(Step(step.time, step.id, "closed"))
        if closed and (entries[step.id].origin, entries[step.id].status) == ("user", "accepted"):
            del rows[step.id]
        elif step.creates:
            rows[step.id].replaces = [entries[id] for id in step.replaces if id in entries]
            rows[step.id].closes = closed
        elif step.entry and step.id in rows:
            rows[step.id].later.append(step)
    return list(rows.values())[::-1]
