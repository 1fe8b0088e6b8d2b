"""Checking each proposed entry against the messages and the entries that it names. No model has a say here."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import CITED
from lorebook.base.redaction import clean
from lorebook.base.times import to_milliseconds
from lorebook.base.values.items import Item, Status
from lorebook.base.values.views import PERSONAL
from lorebook.distill import quotations
from lorebook.distill.batches import Batch
from lorebook.distill.evaluation import TYPES
from lorebook.search.analysis import analyse, content_terms
from lorebook.search.query import ROUTINE_TERMS
from lorebook.store.kinds.entries import EntryBody, Span
from lorebook.store.memory.entries import entry_body
from lorebook.store.memory.provenance import first_text, quotable, span_of
from lorebook.store.state.renames import Names
from lorebook.store.store import Store

_WORK_STATUSES: tuple[Status, ...] = ("requested", "decided", "reported_done", "accepted", "failed")
_REPEAT_OVERLAP = 0.8
"""An assistant's statement with this share of its words in one known entry says nothing new."""
_BLOCK_QUOTATION = re.compile(r"^> .*", re.MULTILINE)
_ACTION_LABEL = re.compile(r"^.* → |^(?:failed|ran|commit|pull_request|open task|edited): ")
SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_FRAMING = content_terms("user users wants prefers preference likes asks expects agent assistant always never")
"""Words with which anybody reports a preference."""
_ASSENT = content_terms("yes yeah yep ok okay sure thanks great good fine sounds go ahead")


class Rejected(Exception):
    """Says why a proposal cannot become an entry."""


class NothingNew(Rejected):
    """The proposal is valid, but memory has it or once had it. The evaluator cannot correct that."""


class Verifier:
    def __init__(self, store: Store, batch: Batch) -> None:
        self._store = store
        self._batch = batch
        self._messages = {message.id: message for message in batch.messages(store)}
        self._actions = batch.actions(store)
        self._message_of = {it.id: id for id, actions in self._actions.items() for it in actions}
        self.sources = self._messages | {it.id: it for actions in self._actions.values() for it in actions}
        """What may be quoted, by its id."""
        self.personal: list[EntryBody] = []
        """The accepted preferences that are said to hold in any project."""
        self._entries = {entry.id: entry for entry in batch.reader(store).newest("entry")}
        # The user's preferences are briefed in every project, and can be echoed there.
        rows = store.items.find(persona=batch.persona, domain=(batch.domain, PERSONAL), kind="entry")
        rows = [row for row in rows if row.type != "session_summary" and (row.status, row.state) != ("open", "active")]
        terms = {row.id: content_terms(row.text or first_text(store, row.id)) for row in rows}
        self._known = list(terms.values())
        self._withdrawn = [(row.time, terms[row.id]) for row in rows if row.state in ("superseded", "retracted")]
        self._accepted: list[EntryBody] = []
        self._aliases = Names(store.database).aliases(batch.persona, batch.domain)

    def messages_of(self, body: EntryBody) -> list[str]:
        """The messages that an entry quotes, or whose actions it quotes."""
        return [self._message_of.get(span["message"], span["message"]) for span in body["quotations"]]

    def verify(self, proposal: Any) -> EntryBody:
        """The body of the entry that a proposal may become."""
        if not isinstance(proposal, Mapping) or proposal.get("type") not in TYPES:
            raise Rejected(f"its type is not one of: {', '.join(TYPES)}")
        spans = [self._span(quotation) for quotation in _listed(proposal, "quotations")]
        if not spans:
            raise Rejected("it has no quotation")
        quoted = [self.sources[span["message"]] for span in spans]
        actor = proposal.get("actor")
        if not (own := [item for item in quoted if (item.role or "assistant") == actor]):
            raise Rejected(f"none of its quotations is from its actor, {actor!r}")
        # The user cannot have accepted what the assistant reported only afterwards.
        last = max(
            quoted, key=lambda item: (self._batch.ids.index(self._message_of.get(item.id, item.id)), not item.role)
        )
        has_last_word = last.role == "user"
        type, status = _within_authority(proposal["type"], proposal.get("status"), actor == "user" and has_last_word)
        is_instruction = type in ("preference", "rule")
        if is_instruction and any(message.role != "user" for message in quoted):
            raise Rejected(f"a {type} can rest only on the user's own words")
        if type == "rule" and any(message.origin == "import" for message in quoted):
            type = "fact"  # Anybody can have written an import. That it was said is still worth knowing.

        time = to_milliseconds(max(message.time for message in own))
        try:
            text, subject = _text(proposal, "text"), _text(proposal, "subject")
            body = entry_body(self._batch.persona, self._batch.domain, text, type, subject, "distilled", time)
        except InvalidInput:
            raise Rejected("it has no text") from None
        if is_instruction:
            self._check_is_users(body["text"], quoted, spans)
        body |= {"status": status, "role": actor, "reason": clean(_text(proposal, "reason")) or None}
        body["subject"] = (name := body["subject"]) and self._aliases.get(name, name)
        body |= {"batch": self._batch.id, "session": self._batch.session, "quotations": spans}
        body["replaces"] = [self._replaced(id, body) for id in _listed(proposal, "replaces")]
        body["closes"] = [self._closed(id, body) for id in _listed(proposal, "closes")]
        self._check_is_new(body, quoted)
        self._accepted.append(body)
        self.personal += [body] * (type == "preference" and proposal.get("personal") is True)
        return body

    def _span(self, quotation: Any) -> Span:
        if not isinstance(quotation, Mapping) or (named := self.sources.get(str(quotation.get("message")))) is None:
            raise Rejected("a quotation names no message of this batch")
        quote = _text(quotation, "quote", longest=5 * limits.PROPOSAL_CHARACTERS)
        # An episode shows an action as a label, the command, an arrow and its error.
        unlabelled = _ACTION_LABEL.sub("", quote)
        places = [(named, quote), *((action, unlabelled) for action in self._actions.get(named.id, ()))]
        for item, words in places:
            if found := quotations.find(words, text := quotable(vars(item))):
                if not content_terms(text[slice(*found)]) and found[1] - found[0] < min(8, len(text) // 2):
                    raise Rejected("a quotation is too slight to support anything")
                return span_of(self._store, item, *found)
        raise Rejected(f"a quotation is not in message {named.id}")

    def _check_is_users(self, text: str, quoted: list[Item], spans: list[Span]) -> None:
        """Quoting the user's "ok" must not turn the assistant's words into the user's rule or preference."""
        # In a dialog, the agent's question stands as a block quotation before the user's answer.
        own = [_BLOCK_QUOTATION.sub(lambda line: " " * len(line[0]), message.text) for message in quoted]
        if not any(words[span["start"] : span["end"]].strip() for words, span in zip(own, spans, strict=True)):
            raise Rejected("it quotes only words that the user was quoting or answering")
        users, terms = content_terms(" ".join(own)), content_terms(text) - _FRAMING
        others = [quotable(vars(item)) for item in self.sources.values() if item.role != "user"]
        # Over a session an agent uses almost every word, so what counts most is how much one sentence of it gave.
        borrowed = [content_terms(it) & terms - users for other in others for it in SENTENCE_END.split(other)]
        shared, in_all = len(terms & users - _ASSENT), _weight(set[str]().union(*borrowed))
        phrases = {pair for pair in _word_pairs(text) if _weight(set(pair) & terms - users) > 1}
        has_their_phrase = any(not phrases.isdisjoint(_word_pairs(other)) for other in others)
        if has_their_phrase or max(map(_weight, borrowed), default=0) >= shared or in_all > shared + 1.5:
            raise Rejected("its text is not drawn from the user's own words")

    def _replaced(self, id: Any, body: EntryBody) -> str:
        old = self._earlier(id, body)
        # An entry that was remembered with no subject is about whatever its words are about.
        shared_terms = content_terms(old.text) & content_terms(body["text"])
        if not (old.subject == body["subject"] if old.subject else shared_terms):
            raise Rejected(f"[{old.id}] is about another subject")
        if old.type in ("rule", "session_summary") or old.predicate:
            raise Rejected(f"only a person can replace [{old.id}]")
        is_users = old.origin == "user" or (old.role == "user" and old.type in ("decision", "preference"))
        if is_users and body["role"] != "user":
            raise Rejected(f"[{old.id}] is the user's own {old.type}, which the assistant cannot overrule")
        return old.id

    def _closed(self, id: Any, body: EntryBody) -> str:
        old = self._earlier(id, body)
        if old.status != "open":
            raise Rejected(f"[{old.id}] is not an open task or question")
        return old.id

    def _earlier(self, id: Any, body: EntryBody) -> Item:
        if (old := self._entries.get(str(id).strip("[]"))) is None:
            raise Rejected(f"{clean(str(id))[:40]!r} is not an active entry of this domain")
        if body["state"] != "active":
            raise Rejected("a candidate cannot replace or close anything")
        if to_milliseconds(old.time) > body["time"]:
            raise NothingNew(f"[{old.id}] was said later, and stands")
        return old

    def _check_is_new(self, body: EntryBody, quoted: list[Item]) -> None:
        def is_same(other: Mapping[str, Any]) -> bool:
            words = (" ".join(fields["text"].casefold().split()).rstrip(".") for fields in (body, other))
            is_alike = all(other[key] == body[key] for key in ("type", "status"))
            return is_alike and other["subject"] in (None, body["subject"]) and len(set(words)) == 1

        if any(map(is_same, (*map(vars, self._entries.values()), *self._accepted))):
            raise NothingNew("it is known already")
        terms = content_terms(body["text"])
        for time, old in self._withdrawn:
            if time >= body["time"] and len(terms & old) >= _REPEAT_OVERLAP * max(len(terms), len(old), 1):
                raise NothingNew("it was replaced or forgotten after it was said")
        if body["role"] == "user" or body["closes"]:
            return
        # An assistant that repeats a memory is no new evidence for it.
        for span, message in zip(body["quotations"], quoted, strict=True):
            text = quotable(vars(message))
            quote, rest = text[span["start"] : span["end"]], text[span["end"] :]
            cites = CITED.search(quote) or re.match(rf"\W{{0,4}}{CITED.pattern}", rest)
            terms = content_terms(quote)
            is_repeat = bool(terms) and any(len(terms & other) >= _REPEAT_OVERLAP * len(terms) for other in self._known)
            if not (cites or (is_repeat and not body["replaces"])):
                return
        raise NothingNew("the assistant only repeats a memory")


def _word_pairs(text: str) -> Iterator[tuple[str, str]]:
    return pairwise(terms[0] for word in text.split() if (terms := analyse(word)))


def _weight(terms: set[str]) -> float:
    """Everyday words of coding, such as "work" and "split", say less about where a text came from."""
    return len(terms) - len(terms & ROUTINE_TERMS) / 2


def _within_authority(type: str, status: object, may_accept: bool) -> tuple[str, Status | None]:
    """The type and status that the speaker has the authority to give."""
    if status in ("done", "reported_done", "accepted") and not may_accept and type in ("task", "decision", "event"):
        return "event" if type == "task" else type, "reported_done"
    if type in ("task", "question"):
        return type, "done" if status in ("done", "accepted") else "open"
    if type in ("decision", "event"):
        return type, "accepted" if status == "done" else status if status in _WORK_STATUSES else None
    return type, None


def _text(fields: Mapping[str, Any], key: str, longest: int = limits.PROPOSAL_CHARACTERS) -> str:
    if not isinstance(text := fields.get(key) or "", str) or len(text) > longest:
        raise Rejected(f"its {key} is not text of at most {longest:,} characters")
    return text


def _listed(fields: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(values := fields.get(key) or [], list):
        raise Rejected(f"its {key} is not a list")
    return values
