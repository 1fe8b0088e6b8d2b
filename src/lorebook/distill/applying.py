"""Committing a batch: its verified entries, its session's summary and its receipt, in one transaction."""

from collections.abc import Sequence

from lorebook.distill.batches import Batch
from lorebook.distill.evaluation import DISPOSITIONS, PROMPT_VERSION, Evaluation
from lorebook.distill.verifier import Rejected, Verifier
from lorebook.log.events import Body, Draft, EventKind
from lorebook.memory.entries import entry_body, written
from lorebook.memory.provenance import Receipt, receipt
from lorebook.memory.store import Store
from lorebook.model import times
from lorebook.model.errors import Refused, Unavailable
from lorebook.model.ids import derived_id
from lorebook.model.quoting import clip
from lorebook.redaction import clean

_MOST_ENTRIES = 50


def apply(store: Store, batch: Batch, evaluation: Evaluation, model: str, also: Sequence[Draft] = ()) -> Receipt:
    """Applying a batch again changes nothing, and returns the first receipt."""
    with store.write() as drafts:
        if receipt(store, batch.id) is None:
            if not batch.is_waiting(store):
                raise Refused("These turns have been distilled meanwhile. Ask for the next batch.")
            drafts += [*_events(store, batch, evaluation, model), *also]
    if (stored := receipt(store, batch.id)) is None:
        raise Unavailable("The batch's receipt could not be read back. Run `lorebook doctor`.")
    return stored


def _events(store: Store, batch: Batch, evaluation: Evaluation, model: str) -> list[Draft]:
    verifier = Verifier(store, batch)
    bodies, rejected = [], []
    for number, proposal in enumerate(evaluation.entries[: 2 * _MOST_ENTRIES]):
        try:
            if number >= _MOST_ENTRIES:
                raise Rejected(f"a batch gives at most {_MOST_ENTRIES} entries")
            bodies.append(verifier.verify(proposal))
        except Rejected as rejection:
            text = proposal.get("text") if isinstance(proposal, dict) else proposal
            rejected.append({"text": clip(clean(str(text)), 300), "reason": clean(str(rejection))})

    dispositions = _dispositions(batch, evaluation, bodies)
    entries = {derived_id(batch.id, str(number)): body for number, body in enumerate(bodies)}
    result = {"time": times.now(), "model": model, "prompt_version": PROMPT_VERSION}
    result |= {"dispositions": dispositions, "entries": list(entries), "rejected": rejected}
    if summary := _summary(store, batch, evaluation):
        entries[derived_id(batch.id, "summary")] = summary
    return [*map(written, entries, entries.values()), Draft(EventKind.BATCH_APPLIED, (batch.id, *batch.ids), result)]


def _dispositions(batch: Batch, evaluation: Evaluation, bodies: list[Body]) -> dict[str, str]:
    """The evaluator's word, where the entries that were accepted bear it out."""
    quoted = {span["message"] for body in bodies for span in body["quotations"]}
    dispositions = {}
    for message in batch.ids:
        claimed = evaluation.dispositions.get(message)
        if message in quoted:
            dispositions[message] = "supports" if claimed == "supports" else "asserted"
        else:
            dispositions[message] = claimed if claimed in DISPOSITIONS[1:] else "unresolved"
    return dispositions


def _summary(store: Store, batch: Batch, evaluation: Evaluation) -> Body | None:
    """A session has one summary, dated by the last message that it covers."""
    text, messages = clean(evaluation.summary), batch.messages(store)
    old = batch.reader(store).summary_of(batch.session)
    if not (text and messages) or (old and old.time > messages[-1].time):
        return None
    time = times.to_milliseconds(messages[-1].time)
    body = entry_body(batch.persona, batch.domain, clip(text, 1_200), "session_summary", None, "distilled", time)
    return body | {"batch": batch.id, "session": batch.session, "replaces": [old.id] if old else []}
