"""What background distillation spends. Tokens are reserved before a call, so a crash cannot hide them."""

from dataclasses import dataclass
from datetime import date

from lorebook.base import limits, times
from lorebook.base.errors import Refused
from lorebook.base.ids import new_id
from lorebook.store import distill_queries
from lorebook.store.kinds.distilling import CALL_ENDED, CALL_STARTED, CallEnd, CallStart
from lorebook.store.state.rows import Call
from lorebook.store.store import Store

_HOUR = times.DAY // 24


@dataclass(frozen=True)
class Usage:
    day: str
    model: str
    calls: int
    failed: int
    input_tokens: int
    output_tokens: int


def estimate(text: str) -> int:
    """A generous estimate of the number of tokens in a text."""
    return len(text.encode()) // 3


def spent_today(store: Store) -> int:
    # A call that a wrong clock put in the future would otherwise count on every day until then.
    calls = store.table(Call).find(since=times.start_of(date.today()), before=times.now() + times.DAY)
    return sum(call.input_tokens + call.output_tokens for call in calls)


def calls_in_the_last_hour(store: Store) -> int:
    return store.table(Call).count(since=times.now() - _HOUR, before=times.now() + _HOUR)


def reserve(store: Store, model: str, batch: str, tokens: tuple[int, int], cap: int, *, unattended: bool) -> str:
    """Record a call that is about to be made and return its id, or refuse it if it would pass a limit."""
    with store.write() as drafts:
        if (spent := spent_today(store)) + sum(tokens) > cap:
            problem = f"The next batch could exceed the daily cap of {cap:,} tokens, of which {spent:,} are spent."
            remedy = "Wait for tomorrow, or raise" if sum(tokens) <= cap else "Raise"
            raise Refused(f"{problem} {remedy} distill-daily-tokens.")
        if unattended and (recent := calls_in_the_last_hour(store)) >= limits.CALLS_AN_HOUR:
            raise Refused(f"The model was called {recent} times in the last hour. It will go on later.")
        body = CallStart(time=times.now(), model=model, batch=batch, input_tokens=tokens[0], output_tokens=tokens[1])
        drafts.append(CALL_STARTED.draft((call := new_id(),), body))
    return call


def settle(store: Store, call: str, outcome: str, tokens: tuple[int, int], messages: tuple[str, ...]) -> None:
    with store.write() as drafts:
        body = CallEnd(outcome=outcome, input_tokens=tokens[0], output_tokens=tokens[1])
        # A service's complaint may quote what it was sent.
        sources = () if outcome == "ok" else messages
        drafts.append(CALL_ENDED.draft([call], body, sources))


def usage(store: Store) -> list[Usage]:
    return [Usage(*row) for row in distill_queries.calls_by_day(store)]
