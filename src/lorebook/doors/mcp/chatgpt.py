"""`search` and `fetch`, with the arguments and results that ChatGPT's deep research and company knowledge require."""

from urllib.parse import quote

from pydantic import BaseModel

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.base.values.formatting import clip, escape_markers, fence, label
from lorebook.base.values.items import Item, Session
from lorebook.doors.mcp.tools import Tools, describe


class Result(BaseModel):
    id: str
    title: str
    url: str


class Results(BaseModel):
    results: list[Result]

    def __str__(self) -> str:
        """The audit trail finds ids in this form."""
        return "\n".join(f"[{result.id}]" for result in self.results)


class Document(Result):
    text: str
    metadata: dict[str, str]

    def __str__(self) -> str:
        return self.text


class ChatGptTools(Tools):
    def search(self, query: str) -> Results:
        """Search the user's past conversations, entries, notes and code. Read a result in full with fetch."""
        found = self._book.search(query)
        titles = {f"session:{session.id}": f"Session {session.id}" for session in found.sessions}
        titles |= {hit.id: _title(hit) for hit in found.shown_hits}
        titles |= {code.id: code.id for code in (found.repository.answerable if found.repository else ())}
        return Results(results=[Result(id=id, title=title, url=_url(id)) for id, title in titles.items()])

    def fetch(self, id: str) -> Document:
        """Read a result of search in full. If metadata has a next_id, fetch that to read on."""
        # The tool may have no second argument, so the place in a long text is a part of the id.
        name, mark, offset = id.rpartition("#from=")
        name, start = (name, int(offset)) if mark and offset.isdecimal() and len(offset) < 12 else (id, 0)
        text, end = describe(found := self._find(name)), start + limits.FETCHED_CHARACTERS
        if start and start >= len(text):
            raise InvalidInput(f"The text ends before that place, and may have changed. Fetch {name} from its start.")
        title = _title(found) if isinstance(found, Item) else isinstance(found, Session) and found.title
        metadata = {"next_id": f"{name}#from={end}"} if end < len(text) else {}
        return Document(id=id, title=title or name, url=_url(name), text=fence([text[start:end]]), metadata=metadata)


def _title(item: Item) -> str:
    return escape_markers(f"{label(item)}: {clip(item.text, 160)}")


def _url(id: str) -> str:
    """A citation needs an address. A memory has no page that opens without a token, so this only names it."""
    return f"lorebook://memory/{quote(id, safe='')}"
