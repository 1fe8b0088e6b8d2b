"""End-to-end probe for `doctor`."""

from lorebook.app.agents import briefing
from lorebook.base.errors import Unavailable
from lorebook.base.ids import new_id
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.values.search import Request, SearchResult
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.store.memory.entries import forget, remember

_UNRELATED_CHAT = "group:lorebook:probe"


def run_probe(core: Core, view: View) -> SearchResult:
    """Write an entry, check that only its own view finds it, build a briefing, and forget it. Returns the search."""
    word = new_id()
    entry = remember(core.store, view, f"probe {word}", type="fact", subject=None, domain=None, origin="user")
    try:
        core.index.finish_keywords()
        result = core.searcher(view).search(request := Request(word, limit=1))
        leaked = core.searcher(View.of(view.persona, _UNRELATED_CHAT)).search(request)
        briefing.brief(core.store, view, limit=BRIEFING_LIMIT, window=0)
    finally:
        forget(core.store, view, entry.id)
    if [hit.id for hit in result.hits] != [entry.id] or leaked.hits:
        raise Unavailable(
            "A new entry was not found where it belongs, and there alone. Run `lorebook index --rebuild`."
        )
    return result
