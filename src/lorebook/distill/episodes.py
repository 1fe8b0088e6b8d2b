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
from lorebook.base.values.turns import PLAN_LABEL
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
_MOST_EDITS, _REMEDIES = 3, 2
"""The second is how many of the commands that work after a failure may have fixed it."""
_MERE_CLOSING, _OF_A_PLAN = 120, 700
_DECIDES = re.compile(r"(?i)\b(?:must|never|always|prefer|decided|chose|went with|don.?t (?:ever|use)|I want)\b")
_NAMES_A_CAUSE = re.compile(r"(?i)\bbecause\b|\bcaused by\b|\bthe (?:issue|problem|cause|bug) (?:is|was)\b")


@dataclass(frozen=True)
class Episode:
    """`text` is JSON, in which no message can pose as anything else. The rest are the ids of what it shows."""

    text: str
    shown: tuple[str, ...]
    actions: tuple[str, ...] = ()


def episode(store: Store, batch: Batch) -> Episode:
    reader = SessionReader(store.database, View.only(batch.persona, batch.domain))
    messages, actions = batch.messages(store), batch.actions(store)
    turns = [turn for turn in turns_of(messages) if not _is_empty(turn, actions)]
    room = min(max(_ALL_CONCLUSIONS // max(1, len(turns)), limits.DISTILLED_REPLY_BYTES), _LONGEST_CONCLUSION)
    # The last turn tells how the session ended.
    rooms = {message: max(room, 2_000) if turn is turns[-1] else room for turn in turns for message in turn}
    lines = {message: _action_lines(store, message, actions[message.id], room) for message, room in rooms.items()}
    said = [_shown_message(message, list(lines[message].values()), room) for message, room in rooms.items()]
    terms, summary = content_terms(json.dumps(said, ensure_ascii=False)), reader.summary_of(batch.session)
    known = [entry for entry in reader.newest("entry") if entry.type != "session_summary"]
    shown = {
        "summary": summary.text if summary else "",
        "known": list(map(_shown_entry, _related(known, terms, _MOST_KNOWN))),
        "later": sorted(map(_dated, _related(_later_outcomes(reader, batch), terms, _MOST_LATER))),
        "messages": said,
    }
    text = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    return Episode(text, tuple(message.id for message in rooms), tuple(id for own in lines.values() for id in own))


def _is_empty(turn: Sequence[Item], actions: Mapping[str, list[Item]]) -> bool:
    """Such as `/clear`, or a "continue" that was interrupted."""
    if any(actions[message.id] for message in turn):
        return False
    words = (statements.conclusion_of(it) if it.role != "user" else _own_words(it.text) for it in turn)
    return not any(words)


def _own_words(prompt: str) -> str:
    return "" if re.fullmatch(r"(?i)/[\w:-]+|(?:continue|go on|ok|yes)\W*", prompt) else prompt


def _shown_message(message: Item, actions: list[str], room: int) -> dict[str, object]:
    shown: dict[str, object] = {"id": message.id, "role": message.role, "date": f"{message.time.astimezone():%F}"}
    if message.speaker:
        shown["speaker"] = message.speaker
    is_prompt = message.role == "user"
    shown["text"] = _shortened(message.text, room * 3 // 2) if is_prompt else _shortened(_outcome(message), room)
    return shown | ({"actions": actions} if actions else {})


def _outcome(reply: Item) -> str:
    """The conclusion, after the start of any plan. If it is only a word or two, the outcome was told before it."""
    conclusion, narration = statements.conclusion_of(reply), reply.text[: reply.conclusion_start or 0]
    told = [line for line in narration.splitlines() if _NAMES_A_CAUSE.search(line) or _DECIDES.search(line)]
    plan = [shorten(narration, _OF_A_PLAN)] * narration.startswith(PLAN_LABEL)
    return "\n…\n".join([*plan, *told[-2:] * (len(conclusion) <= _MERE_CLOSING), conclusion])


def _shortened(text: str, room: int) -> str:
    """Whole sentences: the first, the last, those that instruct or give a reason, and then the others in order."""
    if len(text.encode()) <= room:
        return text
    prose = map(statements.plain, re.sub(r"(?ms)^ *```.*?(?:^ *```|\Z)", "", text).splitlines())
    parts = [part for line in prose for part in re.split(r"(?<=[.!?。]) (?=[^a-z])", line) if part] or [text]
    parts = [clip(part, _characters(part, room // min(2, len(parts)))) for part in parts]

    def rank(at: int) -> tuple[bool, bool, bool, int]:
        return 0 < at < len(parts) - 1, not _DECIDES.search(parts[at]), not EXPLAINS.search(parts[at]), at

    kept = set()
    for at in sorted(range(len(parts)), key=rank):
        if (size := len(parts[at].encode())) <= room:
            kept.add(at)
            room -= size + 4
    return "\n".join(parts[at] if at in kept else "…" for at in range(len(parts)) if {at, at - 1} & kept)


def _characters(text: str, size: int) -> int:
    """How many characters of a text take about that many bytes."""
    return size * len(text) // max(1, len(text.encode()))


def _action_lines(store: Store, message: Item, actions: Sequence[Item], room: int) -> dict[str, str]:
    """The most telling that fit, in order and by their ids. A command that merely worked needs a short session."""
    lines = list(_ranked_lines(store, message, actions))
    kept, left = dict[str, str](), max(room // 3, limits.DISTILLED_ACTIONS_BYTES)
    for rank, id, line in sorted(lines, key=lambda ranked: ranked[0]):
        if line not in kept.values() and len(line) <= left and (rank < 3 or room > 2 * limits.DISTILLED_REPLY_BYTES):
            kept[id], left = line, left - len(line)
    return {id: line for _, id, line in lines if id in kept}


def _ranked_lines(store: Store, message: Item, actions: Sequence[Item]) -> Iterator[tuple[float, str, str]]:
    """Each action's id and line, after its rank: the lower, the more it tells."""
    errors, since_failure = set[str](), math.inf
    for action in actions:
        text = shorten(action.text, 140)
        if action.type in ("commit", "pull_request"):
            yield 1.5, action.id, f"{action.type}: {text}"
        elif action.type == "task" and action.status in ("pending", "in_progress"):
            yield 0, action.id, f"open task: {text}"
        elif action.type == "command" and action.error:
            since_failure = 0 if action.error not in errors else math.inf
            errors.add(action.error)
            if since_failure == 0:
                line = f"failed: {shorten(text, 90)} → {shorten(action.error, 160)}"
                cause = _cause(store, message, action)
                yield 1 if cause else 1.8, action.id, line + cause
        elif action.type == "command" and action.status == "ok":
            since_failure += 1
            yield 2 if since_failure <= _REMEDIES else 3, action.id, f"ran: {text}"
    edits = {edit.text: edit.id for edit in actions if edit.type == "edit" and edit.status == "ok"}
    for path, id in islice(edits.items(), _MOST_EDITS):
        yield 2.5 if errors else 3, id, f"edited: {shorten(path, 140)}"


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
