"""The start of an id stands for the whole, as long as only one id starts so."""

import re
from collections.abc import Iterable

from lorebook.base.errors import InvalidInput

LISTED = 10


def expand(name: str, ids: Iterable[str]) -> str:
    """The one of `ids` that is `name` or starts with it. If there is none, `name` itself is returned."""
    matches = sorted({id for id in ids if name and id.startswith(name)})
    if name in matches or not matches:
        return name
    if len(matches) > 1:
        choices = ", ".join(matches[:LISTED]) + ", and more" * (len(matches) > LISTED)
        raise InvalidInput(f"Several ids start with {name}: {choices}. Type more characters of the one that you mean.")
    # `chat-1` is another name than `chat-12`, and no abbreviation of it.
    is_other_number = re.search(r"(?:^|[\W_])\d{1,3}\Z|^\D+\d+\Z", matches[0]) and matches[0][len(name) - 1 :].isdigit()
    return name if is_other_number else matches[0]
