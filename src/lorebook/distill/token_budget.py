"""What background distillation spends. Tokens are reserved before a call, so a crash cannot hide them."""

from dataclasses import dataclass
from datetime import date

from lorebook.base import limits, times
from lorebook.base.errors import Refused
from lorebook.base.ids import new_id
from lorebook.store.log.events import Body, Draft, EventKind
from lorebook.store.store import Store


@dataclass(frozen=True)
class Usage:
    day: str
    model: str
    calls: int
    failed: int
    input_tokens: int
    output_tokens: int


def estimate(text: str) -> int:
    """Tokens, on the high side."""
    return len(text.encode()) // 3


def spent_today(store: Store) -> int:
    sql = "SELECT sum(input_tokens + output_tokens) FROM calls WHERE time >= ? AND time < ?"
    # A call that a wrong clock put in the future would otherwise count on every day until then.
    return store.database.value(sql, times.start_of(date.today()), times.now() + times.DAY) or 0


def reserve(store: Store, model: str, batch: str, tokens: tuple[int, int], cap: int, *, unattended: bool) -> str:
    """Enter a call that is about to be made, and return its id; or refuse it."""
    with store.write() as drafts:
        if (spent := spent_today(store)) + sum(tokens) > cap:
            raise Refused(
                f"The next batch could pass the daily cap of {cap:,} tokens, of which {spent:,} are spent. "
                f"{'Wait for tomorrow, or raise' if sum(tokens) <= cap else 'Raise'} distill-daily-tokens."
            )
        recent = store.database.value("SELECT count(*) FROM calls WHERE abs(time - now()) < ?", times.DAY // 24)
        if unattended and recent >= limits.CALLS_AN_HOUR:
            raise Refused(f"The model was called {recent} times in the last hour. It will go on later.")
        body: Body = {"time": times.now(), "model": model, "batch": batch}
        body |= {"input_tokens": tokens[0], "output_tokens": tokens[1]}
        drafts.append(Draft(EventKind.CALL_STARTED, (call := new_id(),), body))
    return call


def settle(store: Store, call: str, outcome: str, tokens: tuple[int, int], messages: tuple[str, ...]) -> None:
    with store.write() as drafts:
        counts = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
        # A service's complaint may quote what it was sent.
        sources = () if outcome == "ok" else messages
        drafts.append(Draft(EventKind.CALL_ENDED, (call,), {"outcome": outcome, **counts}, sources))


def usage(store: Store) -> list[Usage]:
    rows = store.database.rows(
        "SELECT date(time / 1000, 'unixepoch', 'localtime'), model, count(*), sum(outcome IS NOT 'ok'), "
        "sum(input_tokens), sum(output_tokens) FROM calls GROUP BY 1, 2 ORDER BY 1 DESC, 2"
    )
    return [Usage(*row) for row in rows]
