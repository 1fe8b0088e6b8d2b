"""Candidate rules, learned without a model from what the user keeps telling their agents.

A rule is one of the user's own sentences, word for word. It is proposed when the user states it as lasting, says it
with impatience, makes the same correction in two turns, or gives the same instruction in three sessions. The patterns
are English.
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
from lorebook.distill import repeated_instructions
from lorebook.search.analysis import content_terms
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.memory.provenance import first_text, span_of
from lorebook.store.reader import Reader
from lorebook.store.store import Store

MOST_A_DAY = 3
_MOST_EVIDENCE = 12
_WINDOW = 30 * times.DAY
_MOST_PROMPTS = 5_000
"""An instruction may be repeated over any time, so the latest prompts are searched for those however old they are."""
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
    prompts, since = _prompts(store, persona, domain), times.to_datetime(times.now() - _WINDOW)
    for remark in (remark for prompt in prompts if prompt.time >= since for remark in _remarks(prompt)):
        if group := next((group for group in groups if _are_alike(group[0].terms, remark.terms)), None):
            group += [remark] if remark.message.id != group[-1].message.id else []
        else:
            groups.append([remark])
    groups = [group for group in groups if len(group) > 1 or group[0].reason]
    for clauses in repeated_instructions.repeated([(prompt, _own_words(prompt.text)) for prompt in prompts]):
        reason = f"The user asked for this in {len(repeated_instructions.sessions_of(clauses))} sessions."
        # The plainest wording is proposed, and one turn of each session is its evidence.
        chosen = {clause.message.session: clause for clause in reversed(clauses)}
        remarks = (
            _Remark(it.message, it.span, _terms(it.message.text[slice(*it.span)]), reason) for it in chosen.values()
        )
        groups.append(sorted(remarks, key=lambda remark: remark.message != clauses[0].message))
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
                body["quotations"] = [
                    span_of(store, remark.message, *remark.span) for remark in {best, *group[-_MOST_EVIDENCE:]}
                ]
                body["quotations"].sort(key=lambda span: span["message"])
                drafts.append(written(ids[0], body))
                known += (remark.terms for remark in group)
    return [draft.refs[0] for draft in drafts]


def _prompts(store: Store, persona: str, domain: str) -> list[Item]:
    """The latest typed prompts. Imports and chats bound to a project are skipped: anybody may write there."""
    chat_hosts = [] if domain == PERSONAL else [host.name for host in hosts.every("chats")]
    prompts = Reader(store.database, View.only(persona, domain)).short_prompts(_LONGEST_PROMPT, _MOST_PROMPTS)
    return [prompt for prompt in reversed(prompts) if prompt.origin != "import" and prompt.host not in chat_hosts]


def _own_words(text: str) -> str:
    """A prompt with what it quotes blanked out, so that places in it stay the same."""
    return _QUOTED.sub(lambda match: "\0" * len(match[0]), text)


def _instruction_sentences(text: str) -> Iterator[tuple[re.Match[str], str | None]]:
    for sentence in _SENTENCE.finditer(_own_words(text)):
        if _LASTING.match(said := sentence[0]) and not said.endswith("?"):
            yield sentence, "The user said that this should always apply."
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
