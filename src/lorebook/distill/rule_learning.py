"""Candidate rules, learned without a model from what the user keeps telling their agents.

A rule is one of the user's own sentences, word for word. It is proposed when the user states it as lasting, says it
with impatience, or makes the same correction in two turns. The patterns are English.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from lorebook import hosts
from lorebook.base import times
from lorebook.base.ids import derived_id
from lorebook.base.values.items import Item
from lorebook.base.values.views import PERSONAL, View
from lorebook.search.analysis import content_terms
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.memory.provenance import first_text, span_of
from lorebook.store.reader import Reader
from lorebook.store.store import Store

MOST_A_DAY = 3
_WINDOW = 30 * times.DAY
_LONGEST_PROMPT = 1_500
"""A longer one is mostly pasted, and so not the user's own words."""

_QUOTED = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|^(?: {4}|\t)[^\n]*|\"[^\"]{20,}\"|“[^”]{20,}”", re.S | re.M)
_SENTENCE = re.compile(r"[^\s\0.!?](?:[^\n\0.!?]|[.!?](?=[^\s\0.!?]))*[.!?]*")
_OPENING = r"(?:[-*]\W*)?(?:(?:no|nope|ok|okay|and|also|but|please|remember(?: to)?|again)\W+)*"
# An order begins with a bare verb. "Never seen this" and "always fails" are reports.
_VERB = r"(?!(?:\w+[^e]ed|\w+[^s]s|seen|been|gotten|had|heard|thought|got|mind|again|the|an?|this|that|so|too)\b)\w"
_LASTING = re.compile(
    rf"{_OPENING}(?:(?:when|if|before|after|for|in) [^,]+, |make sure (?:you|to) |i want you to "
    r"|we |you (?:should|must) )?"
    rf"(?:always|never|don['’]?t ever) {_VERB}"
    rf"|{_OPENING}i(?:['’]d| would| always)? prefer (?!.*\b(?:this|that|here|option|now|one)\b)"
    r"|.*\b(?:from now on|going forward(?=[,.!]|$)|in (?:the )?future,)",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    rf"{_OPENING}(?:(?:don['’]?t|do not) (?!worry|bother|know|think|care|mind|see)|stop \w+ing|you forgot)"
    rf"|{_OPENING}use .*\b(?:not|instead)\b|no[,!] (?:use|run|put|keep)\b",
    re.IGNORECASE,
)
_IMPATIENCE = re.compile(
    r"\b(?:i (?:already|just) (?:told you|said)|i(?:['’]ve| have)? told you|how many times (?:do|have|must) i\b"
    r"|you keep \w+ing|for the (?:second|third|last|\w+th) time[,:])",
    re.IGNORECASE,
)
_FORBIDDING = re.compile(r"\b(?:never|don['’]?t|do not|stop)\b", re.IGNORECASE)
_NEGATION = "¬"
_FILLER = content_terms("no nope ok okay please remember always never stop use instead told said already times now")


class _Remark(NamedTuple):
    message: Item
    span: tuple[int, int]
    terms: frozenset[str]
    reason: str | None
    """Why this remark justifies a rule without being repeated, if it does."""

    @property
    def text(self) -> str:
        return self.message.text[slice(*self.span)]


def propose(store: Store, persona: str, domain: str) -> list[str]:
    """Write the candidates that a domain's recent prompts call for, within the day's allowance. Returns their ids."""
    if PERSONAL not in View.of(persona, domain).reads:
        return []  # Here "the user" may be anybody.
    groups: list[list[_Remark]] = []
    for remark in (remark for prompt in _prompts(store, persona, domain) for remark in _remarks(prompt)):
        if group := next((group for group in groups if _are_alike(group[0].terms, remark.terms)), None):
            group += [remark] if remark.message.id != group[-1].message.id else []
        else:
            groups.append([remark])
    groups = [group for group in groups if len(group) > 1 or group[0].reason]
    if not groups:
        return []
    with store.write() as drafts:
        rules = store.items.find(persona=persona, kind="entry", type="rule")
        today = times.start_of(date.fromtimestamp(times.now() / 1000))
        allowance = MOST_A_DAY - sum(rule.origin == "learned" and rule.sequence >> 16 >= today for rule in rules)
        # Also those that were rejected or forgotten: the user has answered them.
        known = [_terms(rule.text or first_text(store, rule.id)) for rule in rules if rule.domain == domain]
        for group in sorted(groups, key=len, reverse=True):
            ids = [derived_id("rule", remark.message.id, str(remark.span[0])) for remark in group]
            is_known = any(_are_alike(remark.terms, terms) for remark in group for terms in known)
            if not (is_known or store.log.erased(ids)) and len(drafts) < allowance:
                best = next((remark for remark in group if remark.reason), group[-1])
                body = entry_body(persona, domain, best.text, "rule", None, "learned", times.now())
                body |= {"role": "user", "reason": best.reason or f"The user said this in {len(group)} turns."}
                body["quotations"] = [span_of(store, remark.message, *remark.span) for remark in {best, *group[-4:]}]
                body["quotations"].sort(key=lambda span: span["message"])
                drafts.append(written(ids[0], body))
    return [draft.refs[0] for draft in drafts]


def _prompts(store: Store, persona: str, domain: str) -> list[Item]:
    """Recent prompts with instructions. Imports and chats bound to a project are skipped: anybody may write there."""
    since = times.now() - _WINDOW
    chat_hosts = [] if domain == PERSONAL else [host.name for host in hosts.every("chats")]
    prompts = store.items.find(persona=persona, domain=domain, kind="message", since=since, role="user", state="active")
    own = (row for row in prompts if row.origin != "import" and (row.host not in chat_hosts))
    ids = [row.id for row in own if len(row.text) <= _LONGEST_PROMPT and any(_instruction_sentences(row.text))]
    found = Reader(store.database, View.of(persona, domain)).by_id(ids)
    return [found[id] for id in ids]


def _instruction_sentences(text: str) -> Iterator[tuple[re.Match[str], str | None]]:
    own_words = _QUOTED.sub(lambda match: "\0" * len(match[0]), text)
    for sentence in _SENTENCE.finditer(own_words):
        if _LASTING.match(said := sentence[0]) and not said.endswith("?"):
            yield sentence, "The user stated this as lasting."
        elif _IMPATIENCE.search(said):
            yield sentence, "The user had to say this again."
        elif _CORRECTION.match(said) and not said.endswith("?"):
            yield sentence, None


def _remarks(prompt: Item) -> Iterator[_Remark]:
    for sentence, reason in _instruction_sentences(prompt.text):
        terms = _terms(_IMPATIENCE.sub("", sentence[0]))
        if len(terms - {_NEGATION}) >= (2 if _IMPATIENCE.search(sentence[0]) else 1) and len(sentence[0]) <= 300:
            yield _Remark(prompt, sentence.span(), terms, reason)


def _terms(text: str) -> frozenset[str]:
    return frozenset((content_terms(text) - _FILLER) | ({_NEGATION} if _FORBIDDING.search(text) else set()))


def _are_alike(terms: frozenset[str], other: frozenset[str]) -> bool:
    """Whether one set of terms adds nothing to the other. A changed word or a negation makes a new rule."""
    shorter, longer = sorted((terms, other), key=len)
    return shorter <= longer and 2 * len(shorter) >= len(longer) and _NEGATION not in longer - shorter
