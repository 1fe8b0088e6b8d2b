"""An action or a session's detail follows the messages that it belongs to.

It lies where they lie. It is gone once any of them is, and while they lie in different domains. This is worked out
whenever either side changes, so it holds in any order of arrival, and also when the messages were moved or forgotten
by a version that knows no actions.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from lorebook.store.database import Database
from lorebook.store.state.rows import UNDONE, ItemRow, Link
from lorebook.store.table import ItemTable, Table

KINDS = ("action", "session_detail")


def of_messages(database: Database, messages: Collection[str]) -> set[str]:
    return {link.target for link in Table(database, Link).find(other=messages, relation="part_of")}


def following_messages(database: Database, parts: Sequence[ItemRow]) -> list[ItemRow]:
    """The parts as their messages make them, less those that are stored so already."""
    links = Table(database, Link).find(target=[part.id for part in parts], relation="part_of")
    stored = ItemTable(database).by_id({*(link.other for link in links), *(part.id for part in parts)})
    messages = defaultdict[str, list[ItemRow]](list)
    for link in links:
        messages[link.target] += [stored[link.other]] if link.other in stored else []
    followed = (_following(part, messages[part.id]) for part in parts)
    return [part for part in followed if part != stored.get(part.id)]


def _hidden(part: ItemRow) -> ItemRow:
    return part._replace(state="retracted", text="", description=None, error=None)


def _following(part: ItemRow, messages: list[ItemRow]) -> ItemRow:
    if placed := [message for message in messages if message.persona and part.persona]:
        first = min(placed, key=lambda message: (message.time, message.sequence))
        # A fork's title or recap is also drawn from turns that lie in the session which it was forked from.
        session = part.session if part.kind == "session_detail" else first.session
        part = part._replace(persona=first.persona, domain=first.domain, session=session)
    if gone := [message for message in messages if message.state == "retracted"]:
        # What went with an import that was undone may be imported again.
        return _hidden(part._replace(origin=UNDONE) if all(message.origin == UNDONE for message in gone) else part)
    # Shown in either domain, it could repeat the words of the other.
    is_divided = len({(message.persona, message.domain) for message in placed}) > 1
    return _hidden(part) if is_divided or part.state == "retracted" else part
