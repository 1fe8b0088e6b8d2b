"""Adding tool calls and dialogs to a turn. Each host's reader finds them, and this decides what is kept of them."""

from collections import Counter
from collections.abc import Iterable

from lorebook.base import limits, paths
from lorebook.base.redaction import clean
from lorebook.base.values.items import ActionStatus
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL, Action, Turn
from lorebook.hosts.activity import edits, git_results, output, shell

_TODO_STATUSES: dict[str, ActionStatus] = {
    "in_progress": "in_progress",
    "completed": "completed",
    "cancelled": "rejected",
}


class TurnActivity:
    """Calling again with the same `call` id updates that action, as when a command ends in a later turn."""

    def __init__(self, turn: Turn, left_out: Counter[str]) -> None:
        self._turn, self._left_out = turn, left_out

    def command(
        self,
        call: str,
        time: int,
        command: str,
        *,
        status: ActionStatus,
        exit: int | None = None,
        printed: str = "",
        description: str = "",
    ) -> None:
        """`status` is as the host reports it. The commits and pull requests that the command made are added too."""
        if shell.only_looks(command) and status != "rejected":
            self._left_out["command that only looks"] += 1
            return
        # What a host says of a rejection is not the command's output.
        printed = "" if status == "rejected" else output.readable(printed)
        errors = output.error_lines(command, printed, has_failed=status == "failed")
        # A test that fails behind a pipe exits with 0.
        status = "failed" if errors and status == "ok" else status
        # A damaged row may give anything as the call's id.
        key, text = str(call), shell.as_stored(command)
        action = Action(key=key, type="command", text=text, time=time, status=status, exit=exit)
        action.error = "\n".join(errors)
        action.replies_before = len(self._turn.replies)
        action.description = shell.shortened(clean(description), limits.ERROR_LINE_CHARACTERS)
        self._add(action)
        for commit, subject in git_results.commits(command, printed):
            self._add(Action(key=f"{call} {commit}", type="commit", text=f"{commit} {subject}".strip(), time=time))
        for url in git_results.pull_requests(command, printed):
            self._add(Action(key=f"{call} {url}", type="pull_request", text=url, time=time))

    def edit(self, call: str, time: int, path: str, added: Iterable[str] = (), *, status: ActionStatus = "ok") -> None:
        """`added` are the lines that the edit put into the file. Only their hashes are kept."""
        hashes = edits.line_hashes(path, added) if status == "ok" else []
        text = self.relative(path)
        self._add(Action(key=f"{call} {path}", type="edit", text=text, time=time, status=status, line_hashes=hashes))

    def touch(self, path: str) -> None:
        """Count a file among those that the turn worked on."""
        if (inside := self.relative(path)) not in self._turn.files and len(self._turn.files) < limits.FILES_OF_A_TURN:
            self._turn.files.append(inside)

    def todo(self, time: int, text: str, status: str) -> None:
        """A line of a to-do list that has no ids, with its status in the words that most hosts use."""
        self.task(text, time, text, _TODO_STATUSES.get(status, "pending"))

    def task(self, task: str, time: int, text: str, status: ActionStatus) -> None:
        """`task` is its id in the session, or else its text. An update need not repeat the `text`."""
        earlier = self._turn.actions.get(key := f"task {task}")
        text = shell.shortened(clean(text), limits.DETAIL_CHARACTERS) or (earlier.text if earlier else "")
        self._add(Action(key=key, type="task", text=text, time=time, status=status))

    def answer(self, question: str, answer: str) -> None:
        """What the user chose or typed in a dialog. The agent's `question` is quoted, so that it is not taken for
        the user's own words. For a rejection, the question says what was rejected.
        """
        if answer := clean(answer):
            self._turn.prompts.append("".join(f"> {line}\n" for line in clean(question).splitlines()) + answer)

    def plan(self, text: str) -> None:
        self._add_labelled(PLAN_LABEL, text)

    def report(self, text: str) -> None:
        """What a subagent answered."""
        self._add_labelled(REPORT_LABEL, text)

    def relative(self, path: str) -> str:
        """A path inside the project is kept from the project's top."""
        return paths.from_top(path, self._turn.project or self._turn.folder or ".")

    def _add_labelled(self, label: str, text: str) -> None:
        if (text := clean(text)) and label + text not in self._turn.replies:
            self._turn.replies.append(label + text)

    def _add(self, action: Action) -> None:
        if action.key in self._turn.actions or len(self._turn.actions) < limits.ACTIONS_OF_A_TURN:
            self._turn.actions[action.key] = action
        else:
            self._left_out[f"action after a turn's first {limits.ACTIONS_OF_A_TURN}"] += 1
