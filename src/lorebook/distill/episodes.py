"""What an evaluator reads of a batch: the user's words, the conclusions, and a line for each action that counts."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from lorebook.base import limits
from lorebook.base.values.formatting import clip, shorten
from lorebook.base.values.items import Item
from lorebook.base.values.search import Filters
from lorebook.base.values.views import View
from lorebook.distill.batches import Batch, turns_of
from lorebook.search.analysis import content_terms
from lorebook.search.english import EXPLAINS
from lorebook.search.sessions import statements
from lorebook.store.session_reader import SessionReader
from lorebook.store.store import Store

_MOST_KNOWN = 20
_LATER_SESSIONS, _MOST_LATER = 40, 6
_ALL_CONCLUSIONS, _LONGEST_CONCLUSION = 9_000, 4_000
"""Bytes. The turns of a batch share the first, so a short session is shown in more detail."""
_REMEDIES = 2
"""How many of the commands that work after a failure may have fixed it."""
_NAMES_A_CAUSE = re.compile(r"(?i)\bbecause\b|\bcaused by\b|\bthe (?:issue|problem|cause|bug) (?:is|was)\b")


@dataclass(frozen=True)
class Episode:
    """`text` is JSON, in which no message can pose as anything else. `shown` are the ids of its messages."""

    text: str
    shown: tuple[str, ...]


def episode(store: Store, batch: Batch) -> Episode:
    reader = SessionReader(store.database, View.only(batch.persona, batch.domain))
    messages, actions = batch.messages(store), batch.actions(store)
    turns = [turn for turn in turns_of(messages) if not _is_empty(turn, actions)]
    room = min(max(_ALL_CONCLUSIONS // max(1, len(turns)), limits.DISTILLED_REPLY_BYTES), _LONGEST_CONCLUSION)
    said = [
        # The last turn tells how the session ended.
        _shown_message(store, message, actions[message.id], max(room, 2_000) if turn is turns[-1] else room)
        for turn in turns
        for message in turn
    ]
    terms, summary = content_terms(json.dumps(said, ensure_ascii=False)), reader.summary_of(batch.session)
    known = [entry for entry in reader.newest("entry") if entry.type != "session_summary"]
    shown = {
        "summary": summary.text if summary else "",
        "known": list(map(_shown_entry, _related(known, terms, _MOST_KNOWN))),
        "later": list(map(_dated, _related(_later_outcomes(reader, batch), terms, _MOST_LATER))),
        "messages": said,
    }
    ids = tuple(message.id for turn in turns for message in turn)
    return Episode(json.dumps(shown, ensure_ascii=False, separators=(",", ":")), ids)


def _is_empty(turn: Sequence[Item], actions: Mapping[str, list[Item]]) -> bool:
    """Such as `/clear`, or a "continue" that was interrupted."""
    if any(actions[message.id] for message in turn):
        return False
    words = (statements.conclusion_of(it) if it.role != "user" else _own_words(it.text) for it in turn)
    return not any(words)


def _own_words(prompt: str) -> str:
    return "" if re.fullmatch(r"(?i)/[\w:-]+|(?:continue|go on|ok|yes)\W*", prompt) else prompt


def _shown_message(store: Store, message: Item, actions: list[Item], room: int) -> dict[str, object]:
    shown: dict[str, object] = {"id": message.id, "role": message.role, "date": f"{message.time.astimezone():%F}"}
    if message.speaker:
        shown["speaker"] = message.speaker
    if message.role == "user":
        length = _characters(message.text, room * 3 // 2)
        # Clipping also joins lines, so a text that fits is left as it is.
        shown["text"] = message.text if len(message.text) <= length else clip(message.text, length)
    else:
        shown["text"] = _shortened(statements.conclusion_of(message), room)
    if lines := _action_lines(store, message, actions, room):
        shown["actions"] = lines
    return shown


def _shortened(conclusion: str, room: int) -> str:
    """Whole lines of prose: the first, the last, those that give a reason, and then the others in order."""
    if len(conclusion.encode()) <= room:
        return conclusion
    prose = re.sub(r"(?ms)^ *```.*?(?:^ *```|\Z)", "", conclusion)
    lines = [line for line in map(statements.plain, prose.splitlines()) if line] or [conclusion]
    lines = [clip(line, _characters(line, room // min(2, len(lines)))) for line in lines]
    kept = set()
    for at in sorted(range(len(lines)), key=lambda at: (0 < at < len(lines) - 1, not EXPLAINS.search(lines[at]), at)):
        if (size := len(lines[at].encode())) <= room:
            kept.add(at)
            room -= size + 2
    return "\n".join(lines[at] if at in kept else "…" for at in range(len(lines)) if {at, at - 1} & kept)


def _characters(text: str, size: int) -> int:
    """How many characters of a text take about that many bytes."""
    return size * len(text) // max(1, len(text.encode()))


def _action_lines(store: Store, message: Item, actions: Sequence[Item], room: int) -> list[str]:
    """The most telling that fit, in their order. A command that merely worked counts only in a short session."""
    ranked = sorted((rank, at, line) for at, (rank, line) in enumerate(_ranked_lines(store, message, actions)))
    kept, left = dict[str, int](), max(room // 3, limits.DISTILLED_ACTIONS_BYTES)
    for rank, at, line in ranked:
        if line not in kept and len(line) <= left and (rank < 3 or room > 2 * limits.DISTILLED_REPLY_BYTES):
            kept[line], left = at, left - len(line)
    return sorted(kept, key=kept.__getitem__)


def _ranked_lines(store: Store, message: Item, actions: Sequence[Item]) -> Iterator[tuple[float, str]]:
    """Each action's line, after its rank: the lower, the more it tells."""
    errors, since_failure = set[str](), math.inf
    for action in actions:
        text = shorten(action.text, 140)
        if action.type in ("commit", "pull_request"):
            yield 1.5, f"{action.type}: {text}"
        elif action.type == "task" and action.status in ("pending", "in_progress"):
            yield 0, f"open task: {text}"
        elif action.type == "command" and action.error:
            since_failure = 0 if action.error not in errors else math.inf
            errors.add(action.error)
            if since_failure == 0:
                line = f"failed: {shorten(text, 90)} → {shorten(action.error, 160)}"
                cause = _cause(store, message, action)
                yield 1 if cause else 1.8, line + cause
        elif action.type == "command" and action.status == "ok":
            since_failure += 1
            yield 2 if since_failure <= _REMEDIES else 3, f"ran: {text}"
    if paths := list(dict.fromkeys(it.text for it in actions if it.type == "edit" and it.status == "ok")):
        yield 2.5 if errors else 3, f"edited: {shorten(' '.join(paths), 140)}"


def _cause(store: Store, reply: Item, failure: Item) -> str:
    """The one piece of narration that is shown: a cause, named straight after its error."""
    row = store.items.first(id=failure.id)
    if row is None or row.reply_offset is None or row.reply_offset >= (reply.conclusion_start or 0):
        return ""
    line = reply.text[row.reply_offset :].strip().partition("\n")[0]
    return f" → {shorten(line, 200)}" if _NAMES_A_CAUSE.search(line) else ""


def _later_outcomes(reader: SessionReader, batch: Batch) -> list[Item]:
    """The summaries, commits and pull requests of the sessions that came after this batch."""
    later = [it for it in islice(reader.latest_sessions(Filters(since=batch.time + 1)), 10_000) if it != batch.session]
    notes = (note for session in later[-_LATER_SESSIONS:] for note in reader.notes_on(session))
    return [note for note in notes if note.type in ("session_summary", "commit")]


def _related(items: list[Item], said: set[str], most: int) -> list[Item]:
    """Those that share the most rare words with what was said, and open ones, which "done" may close."""
    terms = {item.id: content_terms(f"{item.subject or ''} {item.text}") for item in items}
    frequency = Counter(term for own in terms.values() for term in own)

    def closeness(item: Item) -> float:
        shared = sum(math.log1p(len(items) / frequency[term]) for term in terms[item.id] & said)
        return shared / math.sqrt(1 + len(terms[item.id])) + 0.5 * (item.status in ("open", "reported_done"))

    return [item for item in sorted(items, key=closeness, reverse=True)[:most] if closeness(item)]


def _shown_entry(entry: Item) -> dict[str, object]:
    labels = {"id": entry.id, "type": entry.type, "subject": entry.subject or "", "status": entry.status or ""}
    return {**labels, "date": f"{entry.time.astimezone():%F}", "text": clip(entry.text, 300)}


def _dated(item: Item) -> str:
    return f"{item.time.astimezone():%F} {'commit ' * (item.type == 'commit')}{clip(item.text, 300)}"
