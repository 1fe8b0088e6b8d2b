"""Distilling in the conversation: the user's own agent is the evaluator."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from lorebook.base import limits
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean
from lorebook.base.settings import Config
from lorebook.base.values.views import PERSONAL, View
from lorebook.distill import batches, owners
from lorebook.distill.batches import Batch
from lorebook.distill.commit import apply
from lorebook.distill.episodes import episode
from lorebook.distill.evaluation import INSTRUCTIONS, Evaluation
from lorebook.personas import edits
from lorebook.personas.folders import Personas
from lorebook.store import distill_queries
from lorebook.store.distill_queries import Waiting
from lorebook.store.memory.provenance import Receipt, Rejection, receipt, rejections
from lorebook.store.state.rows import Edit
from lorebook.store.store import Store


@dataclass(frozen=True)
class Pending:
    """`batch` is None if nothing waits.

    `remaining` counts the later batches, with their `remaining_messages` and `remaining_turns`.
    """

    batch: str | None
    remaining: int
    instructions: str
    episode: str
    remaining_messages: int = 0
    turns: int = 0
    remaining_turns: int = 0


@dataclass(frozen=True)
class Written:
    """`edits` gives, for each of the persona's files that was changed, the id with which to undo that.

    If the batch was `already_there`, both are those of its first write. `left_out` is what this write proposed in
    vain; the receipt also has what earlier attempts did.
    """

    receipt: Receipt | None
    edits: dict[str, str]
    already_there: bool = False
    left_out: Sequence[Rejection] = ()


def pending(
    store: Store, config: Config, view: View, since: int, session: str | None, most_turns: int | None = None
) -> Pending:
    found: list[Batch] = []
    for domain in view.own:
        waiting = _waiting(store, config, view.persona, domain)
        chosen = [it for it in waiting if it.time >= since and session in (None, it.session)]
        found += batches.in_batches(view.persona, domain, chosen, most_turns)
    for place, batch in enumerate(found := batches.newest_first(found), 1):
        if (shown := episode(store, batch)).shown:
            messages = sum(len(later.ids) for later in found[place:])
            turns = sum(later.turns for later in found[place:])
            return Pending(batch.name, len(found) - place, INSTRUCTIONS, shown.text, messages, batch.turns, turns)
        with suppress(Refused):  # The background was quicker.
            apply(store, batch, Evaluation([], {}, ""), "agent", view)
    return Pending(None, 0, "", "")


def write(
    store: Store,
    config: Config,
    view: View,
    name: str | None,
    evaluation: Evaluation,
    daily_note: str | Mapping[str, str],
    long_term: Sequence[str],
    user_profile: str,
) -> Written:
    """With no batch's `name`, only the files are changed."""
    batch_id = batches.id_of(name or repr((view.persona, daily_note, long_term, user_profile)))
    stored = receipt(store, batch_id) if name and _is_own(store, view, name) else None
    batch = _batch_named(store, config, view, name) if name and not stored else None
    day = f"{batch.messages(store)[-1].time.astimezone():%F}" if batch else str(date.today())
    changes = _changes(view, {day: daily_note} if isinstance(daily_note, str) else daily_note, long_term, user_profile)
    ids = [derived_id(batch_id, f"edit {number}") for number in range(len(changes))]
    asked = [
        edits.request(id, view.persona, path, text, batch.ids if batch else (), appends=path != "USER.md")
        for id, (path, text) in zip(ids, changes.items(), strict=True)
        if text
    ]
    earlier = len(rejections(store, batch_id))
    if batch:
        stored = apply(store, batch, evaluation, "agent", view, asked, strict=True)
    elif not name:
        with store.write() as drafts:
            drafts += (edit for edit in asked if not store.table(Edit).first(target=edit.refs[0]))
    edits.apply_pending(store, view.persona, Personas(store.home, config.personas_folder).folder / view.persona)
    made = {edit.path: edit.target for edit in store.table(Edit).find(target=ids, stage="made")}
    return Written(stored, made, bool(stored and not batch), stored.rejected[earlier:] if stored else ())


def _changes(view: View, notes: Mapping[str, str], long_term: Sequence[str], user_profile: str) -> dict[str, str]:
    """The text to add to each file, or for USER.md to put in its place."""
    try:
        changes = {f"memory/{date.fromisoformat(day)}.md": clean(text) for day, text in notes.items()}
    except ValueError:
        raise InvalidInput("A daily note's date is not a day. Write it like 2026-03-01.") from None
    lines = [f"- {' '.join(line.split()).removeprefix('- ')}" for line in map(clean, long_term) if line]
    changes |= {"MEMORY.md": "\n".join(lines), "USER.md": clean(user_profile)}
    if any(changes.values()) and not view.may_write(PERSONAL):
        raise Refused(f"From {view.domain}, the persona's files cannot be changed. Write the entries alone.")
    if max(map(len, changes.values())) > limits.EDIT_CHARACTERS:
        raise InvalidInput(f"A change to a file holds at most {limits.EDIT_CHARACTERS:,} characters. Shorten it.")
    return changes


def _waiting(store: Store, config: Config, persona: str, domain: str) -> list[Waiting]:
    """The waiting messages, except those that the background owns."""
    owners.follow_settings(store, config)
    since = owners.background_since(store, persona, domain)
    messages = distill_queries.waiting(store, persona, domain, set_aside_too=True)
    return [message for message in messages if since is None or message.time < since or not message.is_captured_here]


def _batch_named(store: Store, config: Config, view: View, name: str) -> Batch:
    first, _, last = name.partition("-")
    for domain in view.own:
        messages = _waiting(store, config, view.persona, domain)
        ids = [message.id for message in messages]
        if first in ids and last in ids:
            chosen = messages[ids.index(first) : ids.index(last) + 1]
            # Only what `pending` could have handed out, so that no more is marked done than was read.
            for batch in batches.in_batches(view.persona, domain, chosen):
                if batch.name == name:
                    return batch
    raise NotFound(f"No batch {name!r} is waiting here. Call memory_pending for the next one.")


def _is_own(store: Store, view: View, name: str) -> bool:
    first = store.items.first(id=name.partition("-")[0])
    return first is not None and first.persona == view.persona and first.domain in view.own
