"""A session's messages as its page shows them: each reply's conclusion, with the work that led to it folded away."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lorebook.base.values.formatting import counted
from lorebook.base.values.items import Item
from lorebook.base.values.turns import REPORT_LABEL
from lorebook.doors.viewer.markup import match_strength


@dataclass
class Shown:
    """A message in its parts. A prompt is all `conclusion`, and has `actions` only if its turn has no reply."""

    message: Item
    narration: str
    conclusion: str
    reports: str
    actions: list[Item] = field(default_factory=list)

    @classmethod
    def of(cls, message: Item) -> "Shown":
        start = message.conclusion_start or 0
        conclusion, label, reports = message.text[start:].partition(REPORT_LABEL)
        if message.role == "user" or not conclusion.strip():
            return cls(message, "", message.text, "")
        return cls(message, message.text[:start].strip(), conclusion, label + reports)

    @property
    def edited(self) -> list[str]:
        edits = (action.text for action in self.actions if action.type == "edit" and action.status == "ok")
        return list(dict.fromkeys((*edits, *self.message.files)))

    @property
    def steps(self) -> list[Item]:
        """The actions that `edited` does not stand for."""
        return [action for action in self.actions if action.type != "edit" or action.status != "ok"]

    @property
    def failures(self) -> int:
        return sum(action.status == "failed" for action in self.actions)

    @property
    def summary(self) -> str:
        types = Counter(action.type for action in self.actions)
        counts = [
            (types["command"], "command", ""),
            (len(self.edited), "file edited", "files edited"),
            *((types[type], type.replace("_", " "), "") for type in ("commit", "pull_request", "task")),
        ]
        return ", ".join(counted(*count) for count in counts if count[0]) or counted(len(self.actions), "action")

    def path_edited_by(self, id: str) -> str | None:
        """A link to an edit opens at its file, which stands for all of the turn's edits of it."""
        return next((action.text for action in self.actions if action.id == id and action not in self.steps), None)

    def best_part(self, query: str) -> str:
        """The name of the part at which a search's hit opens."""
        return max(("conclusion", "narration", "reports"), key=lambda name: match_strength(getattr(self, name), query))


def arrange(messages: Sequence[Item], actions: Sequence[Item]) -> list[Shown]:
    """Give each action to the last message of its turn."""
    shown = list(map(Shown.of, messages))
    last_of_turn = {one.message.ref: one for one in shown}
    for action in actions:
        if action.ref in last_of_turn:
            last_of_turn[action.ref].actions.append(action)
    return shown
