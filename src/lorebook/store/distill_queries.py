"""Queries for distillation: which messages are waiting, and what the calls to a model have cost."""

from typing import Any, NamedTuple

from lorebook.base import limits
from lorebook.store.database import Database
from lorebook.store.store import Store

TRIAL = "trial"
"""In place of a batch, for the call that tries a model."""
_MESSAGES = "persona = ? AND domain = ? AND kind = 'message' AND state = 'active'"
_WAITING = f"{_MESSAGES} AND NOT EXISTS (SELECT 1 FROM handled WHERE message = items.id)"
# Few messages are set aside, and the plus sign makes SQLite start from them and not from the persona's index.
_SET_ASIDE = f"""+{_MESSAGES} AND id IN (
    SELECT message FROM handled AS given_up WHERE disposition = 'set_aside'
    AND NOT EXISTS (SELECT 1 FROM handled WHERE message = given_up.message AND disposition != 'set_aside')
)"""
_SHOWN_BYTES = f"""70 + min(
    length(CAST(substr(text, ifnull(conclusion_start, 0) + 1) AS BLOB)),
    {limits.DISTILLED_REPLY_BYTES} * iif(role = 'user', 3, 2) / 2
) + iif(role = 'user', 0, min(
    {limits.DISTILLED_ACTIONS_BYTES}, 30 * (SELECT count(*) FROM links WHERE other = items.id AND relation = 'part_of')
))"""


class Waiting(NamedTuple):
    """`size` is about the bytes that a batch spends on the message."""

    id: str
    session: str
    role: str
    time: int
    size: int
    is_captured_here: bool


def waiting(store: Store, persona: str, domain: str, since: int = 0, *, set_aside_too: bool = False) -> list[Waiting]:
    """The messages that no batch has taken, by session and then in order."""
    rows = store.database.rows(
        f"SELECT id, session, role, time, {_SHOWN_BYTES}, replica IS ? AND origin != 'import' FROM items "
        f"WHERE {_MESSAGES} AND time >= ? AND NOT EXISTS "
        "(SELECT 1 FROM handled WHERE message = items.id AND NOT (? AND disposition = 'set_aside')) "
        "ORDER BY min(time) OVER (PARTITION BY session), session, time, sequence",
        *(store.log.replica(), persona, domain, since, set_aside_too),
    )
    return list(map(Waiting._make, rows))


def count_messages(store: Store, persona: str, domain: str, *, set_aside: bool) -> tuple[int, int | None]:
    """How many messages are waiting, or else were set aside, and the time of the first."""
    sql = f"SELECT count(*), min(time) FROM items WHERE {_SET_ASIDE if set_aside else _WAITING}"
    found: tuple[int, int | None] = store.database.rows(sql, persona, domain)[0]
    return found


def has_waited(store: Store, persona: str, domain: str, since: int, until: int) -> bool:
    """Whether a message from that period is still waiting. Other machines distill their own turns."""
    sql = f"SELECT 1 FROM items WHERE {_WAITING} AND +time BETWEEN ? AND ? AND origin != 'import' AND replica IS ?"
    return bool(store.database.value(f"{sql} LIMIT 1", persona, domain, since, until, store.log.replica()))


def last_call_failed(store: Store) -> bool:
    """A trial that failed was of another model than the one in use."""
    sql = "SELECT outcome != 'ok' FROM calls WHERE batch != ? OR outcome = 'ok' ORDER BY time DESC LIMIT 1"
    return bool(store.database.value(sql, TRIAL))


def calls_by_day(store: Store) -> list[Any]:
    """The day, the model, the number of calls and of failures, and the tokens in and out. The latest comes first."""
    return store.database.rows(
        "SELECT date(time / 1000, 'unixepoch', 'localtime'), model, count(*), sum(outcome IS NOT 'ok'), "
        "sum(input_tokens), sum(output_tokens) FROM calls GROUP BY 1, 2 ORDER BY 1 DESC, 2"
    )


def distilled_twice(database: Database) -> list[tuple[str, str]]:
    """The pairs of entries that two machines distilled from one message, the earlier of each first."""
    return database.rows(
        "SELECT DISTINCT first.id, later.id FROM links AS ours CROSS JOIN links AS theirs "
        "CROSS JOIN items AS first CROSS JOIN items AS later "
        "WHERE ours.relation = 'quotes' "
        "AND theirs.other = ours.other AND theirs.relation = 'quotes' AND theirs.target != ours.target "
        "AND first.id = ours.target AND later.id = theirs.target AND first.replica != later.replica "
        "AND first.origin = 'distilled' AND later.origin = 'distilled' "
        "AND (first.sequence, first.id) < (later.sequence, later.id)"
    )
