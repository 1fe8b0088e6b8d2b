"""Distilling with the model that the user chose: by hand, or by itself when a session is over."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from lorebook.base import limits, times
from lorebook.base.errors import Interrupted, Refused, Unavailable
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.base.values.views import View
from lorebook.distill import batches, owners, token_budget
from lorebook.distill.batches import Batch, newest_first
from lorebook.distill.commit import apply
from lorebook.distill.episodes import Episode, episode
from lorebook.distill.evaluation import INSTRUCTIONS, Evaluation, schema
from lorebook.distill.models import Model, distiller, evaluate, open_model
from lorebook.store import distill_queries, session_cache
from lorebook.store.distill_queries import Waiting
from lorebook.store.kinds.distilling import BATCH_SET_ASIDE
from lorebook.store.state.rows import Call
from lorebook.store.store import Store

ATTEMPTS = 3
_FAILURES_IN_A_ROW = 3
"""When this many batches fail in a row, the cause lies elsewhere, so the run stops before trying the rest."""
_PAUSE = 1.0
_SAMPLE = 200
_FOR_HISTORY = 2 / 3
"""History stops at this share of each limit, and leaves the rest for the day's own sessions."""
_TRIAL = Episode(
    '{"summary":"","known":[],"later":[],"messages":[{"id":"000000000000","role":"user","date":"2026-01-01",'
    '"text":"Releases ship on Tuesdays."}]}',
    ("000000000000",),
)


@dataclass
class RunReport:
    """`stopped` says why a run ended early. A dry run has only `batches`, `messages` and `estimated_tokens`."""

    dry_run: bool
    batches: int
    messages: int
    estimated_tokens: int = 0
    tokens: int = 0
    applied: int = 0
    entries: int = 0
    rejected: int = 0
    set_aside: list[str] = field(default_factory=list)
    stopped: str | None = None


def run_now(
    store: Store,
    config: Config,
    persona: str,
    domains: Sequence[str],
    since: int | None,
    retry: bool,
    dry_run: bool,
    progress: Progress,
) -> RunReport:
    if distiller(config) == "off" and not dry_run:
        choices = 'Run `lorebook distill configure`, or ask your agent to "organize my memories".'
        raise Refused(f"No model is chosen. {choices}")
    owners.follow_settings(store, config)
    if since is None and distiller(config) == "off":
        since = 0  # An estimate before a model is chosen is of all that waits.
    found = newest_first(batch for it in domains for batch in _requested_batches(store, persona, it, since, retry))
    if dry_run:
        return _estimate(store, found)
    return _Run(store, config, unattended=False).distill_all(found, progress)


def estimate_history(store: Store) -> RunReport:
    """What the background would take on, in every persona and domain, if it were given the history."""
    return _estimate(store, _history(store, store.domains()))


def try_model(store: Store, config: Config, name: str, url: str | None, key: str | None) -> None:
    """Have a model distill one made-up sentence. Raises `Unavailable` if it cannot."""
    model = open_model(store.home, name, url, key, config.distill_timeout)
    outcome, _ = _ask(store, config, name, model, _TRIAL, distill_queries.TRIAL, unattended=False)
    if isinstance(outcome, str):
        raise Unavailable(f"{name} was tried and did not work, so nothing was changed. {outcome}")


def run_due(store: Store, config: Config) -> RunReport | None:
    """Distill this machine's sessions that have ended, compacted or gone idle, or else the next batch of history."""
    owners.follow_settings(store, config)
    if distiller(config) == "off":
        return None
    found: list[Batch] = []
    for persona, domain in store.domains():
        messages = _background_messages(store, persona, domain)
        last = {message.session: message.time for message in messages}
        ended = {session: session_cache.ended_at(store, session) for session in last}
        # A session that a wrong clock put in the future is over too.
        idle = {session for session, time in last.items() if abs(times.now() - time) > batches.IDLE}
        due = [message for message in messages if message.session in idle or message.time <= ended[message.session]]
        found += batches.in_batches(persona, domain, due)
    if not found and _has_room_for_history(store, config):
        owned = [pair for pair in store.domains() if owners.background_since(store, *pair) is not None]
        found = _history(store, owned)[:1]
    return _Run(store, config, unattended=True).distill_all(newest_first(found), silent) if found else None


def _has_room_for_history(store: Store, config: Config) -> bool:
    """After a failure history waits until a call works, or a host that is signed out would set all of it aside."""
    return (
        owners.takes_history(store)
        and not distill_queries.last_call_failed(store)
        and token_budget.spent_today(store) < _FOR_HISTORY * config.distill_daily_tokens
        and token_budget.calls_in_the_last_hour(store) < _FOR_HISTORY * limits.CALLS_AN_HOUR
    )


def _history(store: Store, domains: Iterable[tuple[str, str]]) -> list[Batch]:
    found: list[Batch] = []
    for persona, domain in domains:
        until = owners.background_since(store, persona, domain) or times.now()
        waiting = distill_queries.waiting(store, persona, domain)
        found += batches.in_batches(persona, domain, [it for it in waiting if it.is_captured_here and it.time < until])
    return newest_first(found)


def _estimate(store: Store, found: Sequence[Batch]) -> RunReport:
    """Of a long history, a sample that is spread over it stands for the whole."""
    sample = found[:: len(found) // _SAMPLE + 1]
    tokens = sum(_input_tokens(shown) for batch in sample if (shown := episode(store, batch)).shown)
    return RunReport(True, len(found), sum(len(it.ids) for it in found), tokens * len(found) // max(1, len(sample)))


def _background_messages(store: Store, persona: str, domain: str) -> list[Waiting]:
    since = owners.background_since(store, persona, domain)
    waiting = [] if since is None else distill_queries.waiting(store, persona, domain, since)
    return [message for message in waiting if message.is_captured_here]


def _requested_batches(store: Store, persona: str, domain: str, since: int | None, retry: bool) -> Iterator[Batch]:
    waiting = partial(distill_queries.waiting, store, persona, domain)
    messages = _background_messages(store, persona, domain) if since is None else waiting(since)
    if since is None and owners.takes_history(store) and owners.background_since(store, persona, domain) is not None:
        messages = [message for message in waiting() if message.is_captured_here]
    if retry:
        excluded = set(waiting()) - set(messages)
        messages = [message for message in waiting(set_aside_too=True) if message not in excluded]
    return batches.in_batches(persona, domain, messages)


def _input_tokens(shown: Episode) -> int:
    return token_budget.estimate(INSTRUCTIONS + json.dumps(schema(), separators=(",", ":")) + shown.text)


def _ask(
    store: Store, config: Config, name: str, model: Model, shown: Episode, batch: str, *, unattended: bool
) -> tuple[Evaluation | str, int]:
    """The model's evaluation or what went wrong, and the tokens spent. No transaction is open while it thinks."""
    tokens = _input_tokens(shown), model.most_output
    call = token_budget.reserve(store, name, batch, tokens, config.distill_daily_tokens, unattended=unattended)
    outcome: Evaluation | str
    try:
        answer = evaluate(model, shown.text, shown.shown)
        tokens = answer.tokens[0] or tokens[0], answer.tokens[1] or token_budget.estimate(answer.text)
        outcome = Evaluation.parse(answer.text)
    except Unavailable as error:
        # A request that was refused cost nothing. One that broke off may have cost all that was reserved.
        outcome, tokens = str(error), tokens if isinstance(error, Interrupted) else (0, 0)
    except ValueError as error:
        outcome = f"{name} gave no evaluation: {error}. Try again, or choose a more able model."
    sources = () if shown is _TRIAL else shown.shown
    token_budget.settle(store, call, outcome if isinstance(outcome, str) else "ok", tokens, sources)
    return outcome, sum(tokens)


class _Run:
    def __init__(self, store: Store, config: Config, *, unattended: bool) -> None:
        self._store = store
        self._config = config
        self._name: str = config.distiller
        self._unattended = unattended
        self._report = RunReport(False, 0, 0)

    def distill_all(self, found: Sequence[Batch], progress: Progress) -> RunReport:
        report, lock = self._report, Lock(self._store.home, "distill")
        report.batches, report.messages = len(found), sum(len(batch.ids) for batch in found)
        if not lock.acquire(wait=False):
            raise Refused("A distillation is running already. Try again when it is done.")
        try:
            config, failures = self._config, 0
            model = open_model(
                self._store.home, self._name, config.distiller_url, config.distiller_key, config.distill_timeout
            )
            for number, batch in enumerate(found):
                progress("Distilling", number, len(found))
                failures = 0 if self._distill(model, batch) else failures + 1
                if failures == _FAILURES_IN_A_ROW:
                    advice = "Correct the cause, then run `lorebook distill --retry`."
                    raise Refused(f"{failures} batches in a row failed. {advice}")
        except Refused as refusal:
            report.stopped = str(refusal)
        finally:
            lock.release()
        return report

    def _distill(self, model: Model, batch: Batch) -> bool:
        store, problem = self._store, "the process died each time that it asked"
        # Calls that a crash cut short count too, or a batch that kills the worker would be tried for ever.
        crashed = sum(call.outcome is None for call in store.table(Call).find(batch=batch.id))
        for attempt in range(crashed if self._unattended else 0, ATTEMPTS):
            time.sleep(_PAUSE * attempt)
            store.state.catch_up()
            if Config(store.home).distiller != self._name:
                raise Refused("The model was changed or turned off. Run `lorebook distill` to go on.")
            is_handed_over = self._unattended and owners.background_since(store, batch.persona, batch.domain) is None
            if is_handed_over or not batch.is_waiting(store):
                return True
            outcome: Evaluation | str = Evaluation([], {}, "")
            if (shown := episode(store, batch)).shown:
                outcome, tokens = _ask(
                    store, self._config, self._name, model, shown, batch.id, unattended=self._unattended
                )
                self._report.tokens += tokens
            if isinstance(outcome, str):
                problem = outcome
                continue
            try:
                receipt = apply(store, batch, outcome, self._name, View.of(batch.persona, batch.domain))
            except Refused:
                return True  # An agent was quicker.
            self._report.applied += 1
            self._report.entries += len(receipt.entries)
            self._report.rejected += len(receipt.rejected)
            return True
        with store.write() as drafts:
            drafts.append(BATCH_SET_ASIDE.draft([batch.id], {"messages": list(batch.ids)}))
        self._report.set_aside.append(problem)
        return False
