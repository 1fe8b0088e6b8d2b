"""Proving a view by using it."""

from lorebook.core import Core
from lorebook.memory.entries import forget, remember
from lorebook.model.errors import Unavailable
from lorebook.model.ids import new_id
from lorebook.model.markers import BRIEFING_LIMIT
from lorebook.model.search import Request, SearchResult
from lorebook.model.views import View

_ELSEWHERE = "group:lorebook:probe"


def prove(core: Core, view: View) -> SearchResult:
    """Write an entry, find it, fail to find it from a stranger's chat, brief, and forget it. Returns the search."""
    word = new_id()
    entry = remember(core.store, view, f"probe {word}", type="fact", subject=None, domain=None, origin="user")
    try:
        core.index.finish_keywords()
        result, leaked = (
            core.searcher(one).search(Request(word, limit=1)) for one in (view, View.of(view.persona, _ELSEWHERE))
        )
        core.brief(view, limit=BRIEFING_LIMIT, window=0)
    finally:
        forget(core.store, view, entry.id)
    if [hit.id for hit in result.hits] != [entry.id] or leaked.hits:
        raise Unavailable(
            "A new entry was not found where it belongs, and there alone. Run `lorebook index --rebuild`."
        )
    return result
