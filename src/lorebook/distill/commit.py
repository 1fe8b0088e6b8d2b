"""Committing a batch: its verified entries, its session's summary and its receipt, in one transaction."""

from collections.abc import Container, Sequence

from lorebook.base import limits, times
from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.ids import derived_id, new_id
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip
from lorebook.base.values.views import PERSONAL, View
from lorebook.distill.batches import Batch
from lorebook.distill.episodes import episode
from lorebook.distill.evaluation import DISPOSITIONS, PROMPT_VERSION, Evaluation
from lorebook.distill.verifier import SENTENCE_END, NothingNew, Rejected, Verifier
from lorebook.search.sources.anchors import anchor_drafts
from lorebook.search.sources.auto_anchors import anchors_for
from lorebook.store.kinds.distilling import BATCH_APPLIED, BATCH_REFUSED, ReceiptBody, RejectedProposal
from lorebook.store.kinds.entries import EntryBody
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.memory.provenance import Receipt, receipt
from lorebook.store.store import Store

_Rejections = list[RejectedProposal]


def apply(
    store: Store,
    batch: Batch,
    evaluation: Evaluation,
    model: str,
    view: View,
    also: Sequence[Draft] = (),
    *,
    strict: bool = False,
) -> Receipt:
    """Applying a batch again changes nothing, and returns the first receipt.

    With `strict`, a faulty proposal stores nothing but the rejections, since the caller can correct it and retry.
    """
    with store.write() as drafts:
        if stored := receipt(store, batch.id):
            return stored
        if not batch.is_waiting(store):
            raise Refused("These turns have been distilled meanwhile. Ask for the next batch.")
        verifier = Verifier(store, batch)
        bodies, faults, repeats = _verified(verifier, evaluation)
        is_refused = strict and bool(faults)
        if rejected := faults if is_refused else faults + repeats:
            # Rejections are a separate event, so that the receipt holds no text and can outlive its messages.
            drafts.append(BATCH_REFUSED.draft([batch.id], {"rejected": rejected}, batch.ids))
        if not is_refused:
            drafts += [*_events(store, batch, evaluation, model, bodies, verifier, view), *also]
    if is_refused:
        listed = " ".join(f"{clip(fault['text'], 60)!r}: {fault['reason']}." for fault in faults[:20])
        raise InvalidInput(f"Nothing was stored. {listed} Correct or drop these, and write the whole batch again.")
    if (stored := receipt(store, batch.id)) is None:
        raise Unavailable("The batch's receipt could not be read back. Run `lorebook doctor`.")
    return stored


def _verified(verifier: Verifier, evaluation: Evaluation) -> tuple[list[EntryBody], _Rejections, _Rejections]:
    """The entries' bodies, the rejections for a fault, and those for saying nothing new."""
    bodies: list[EntryBody] = []
    faults: _Rejections = []
    repeats: _Rejections = []
    for number, proposal in enumerate(evaluation.entries[: limits.ENTRIES_OF_A_BATCH], 1):
        try:
            bodies.append(verifier.verify(proposal))
        except Rejected as rejection:
            text = (proposal.get("text") if isinstance(proposal, dict) else proposal) or f"entry {number}"
            record = RejectedProposal(text=clip(clean(str(text)), 300), reason=clean(str(rejection)))
            (repeats if isinstance(rejection, NothingNew) else faults).append(record)
    if excess := len(evaluation.entries[limits.ENTRIES_OF_A_BATCH :]):
        reason = f"a batch gives at most {limits.ENTRIES_OF_A_BATCH} entries"
        faults.append({"text": f"{excess} more", "reason": reason})
    return bodies, faults, repeats


def _events(
    store: Store,
    batch: Batch,
    evaluation: Evaluation,
    model: str,
    bodies: list[EntryBody],
    verifier: Verifier,
    view: View,
) -> list[Draft]:
    # Two machines may distill one batch between syncs. An id from an entry's place would stand for two texts, and
    # one from its text would outlast an erasure as a way to check guesses.
    entries = [written(new_id(), body, verifier.messages_of(body)) for body in bodies]
    ids, quoted = [entry.refs[0] for entry in entries], {id for body in bodies for id in verifier.messages_of(body)}
    read = episode(store, batch)
    dispositions = _dispositions(batch, evaluation, quoted, read.shown)
    result = ReceiptBody(
        time=times.now(), model=model, prompt_version=PROMPT_VERSION, dispositions=dispositions, entries=ids
    )
    for entry, body in zip(ids, bodies, strict=True):
        if body in verifier.personal and batch.domain != PERSONAL and view.may_write(PERSONAL):
            # Every project reads `personal`, so only the user can let a project's words into it.
            proposed = body | {"domain": PERSONAL, "state": "candidate", "reason": None, "replaces": [], "closes": []}
            entries.append(written(new_id(), proposed, [entry]))
        if not store.home.is_hosted and body["type"] not in ("preference", "rule"):
            spans = [(verifier.sources[span["message"]], span) for span in body["quotations"]]
            said = "\n".join(_sentence(item.text, it["start"], it["end"]) for item, it in spans if item.role)
            anchors = anchors_for(store.database, batch.domain, entry, said, body["time"], spans[0][0].branch)
            entries += anchor_drafts(entry, anchors)
    if summary := _summary(store, batch, evaluation):
        entries.append(
            written(derived_id(batch.id, "summary"), summary, [*batch.ids, *read.actions, *summary["replaces"]])
        )
    return [*entries, BATCH_APPLIED.draft([batch.id], result)]


def _sentence(text: str, start: int, end: int) -> str:
    """A quotation with the rest of its sentence, where the file or the function is often named."""
    return SENTENCE_END.split(text[:start])[-1] + text[start:end] + SENTENCE_END.split(text[end - 1 :])[0][1:]


def _dispositions(
    batch: Batch, evaluation: Evaluation, quoted: Container[str], shown: Container[str]
) -> dict[str, str]:
    """Each message's disposition: the evaluator's claim, where the accepted entries support it."""
    dispositions = {}
    for message in batch.ids:
        claimed = evaluation.dispositions.get(message, None if message in shown else "skip")
        if message in quoted:
            dispositions[message] = "supports" if claimed == "supports" else "asserted"
        else:
            dispositions[message] = claimed if claimed in DISPOSITIONS[1:] else "unresolved"
    return dispositions


def _summary(store: Store, batch: Batch, evaluation: Evaluation) -> EntryBody | None:
    """A session has one summary, dated by the last message that it covers."""
    text, messages = clean(evaluation.summary), batch.messages(store)
    old = batch.reader(store).summary_of(batch.session)
    if not (text and messages) or (old and old.time > messages[-1].time):
        return None
    time = times.to_milliseconds(messages[-1].time)
    body = entry_body(batch.persona, batch.domain, clip(text, 1_200), "session_summary", None, "distilled", time)
    return body | {"batch": batch.id, "session": batch.session, "replaces": [old.id] if old else []}
