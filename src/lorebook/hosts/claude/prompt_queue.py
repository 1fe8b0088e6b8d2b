"""Prompts that were typed while Claude Code was working."""

import re

from lorebook.base.jsonl import Row
from lorebook.base.times import parse_time
from lorebook.base.values.turns import Turn
from lorebook.hosts.claude.prompts import typed

# The queue also holds bare slash commands, and notes about background tasks.
_NOT_A_PROMPT = re.compile(r'/[\w:-]+$|\{"task_id":')


class PromptQueue:
    """Follows the `queue-operation` rows. In older versions they are the only trace of a prompt that the agent was
    given in the middle of a turn. Newer ones write it again as an attachment, before the agent's next reply.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Turn, str]] = []
        self._absorbed: list[tuple[Turn, str]] = []
        self._absorbed_at = 0

    def take(self, operation: Row, text: str, turn: Turn) -> None:
        words = typed(text)
        match operation["operation"]:
            case "enqueue" if words and not _NOT_A_PROMPT.match(words):
                self._waiting.append((turn, words))
            case "dequeue":
                del self._waiting[:1]
            case "popAll":
                # The person took them back, to edit them.
                self._waiting.clear()
            case "remove":
                # Older versions do not say which, but the agent is given all that wait at once.
                removed = [queued for queued in self._waiting if not text or queued[1] == words]
                self._waiting = [queued for queued in self._waiting if queued not in removed]
                if operation.get("reason", "absorbed").startswith("absorbed"):
                    self._absorbed += removed
                    self._absorbed_at = parse_time(operation["timestamp"])

    def note_written(self, words: str) -> None:
        """A prompt has a row of its own, so the queue's copy is not needed."""
        self._waiting = [queued for queued in self._waiting if queued[1] != words]
        self._absorbed.clear()

    def pop_unwritten(self, reply_time: int) -> list[tuple[Turn, str]]:
        """The prompts that the agent was given without a row, each with the turn during which it was typed."""
        # The queue's rows overtake the others, so a reply further down may still be an earlier one.
        if reply_time < self._absorbed_at:
            return []
        unwritten, self._absorbed = self._absorbed, []
        return unwritten
