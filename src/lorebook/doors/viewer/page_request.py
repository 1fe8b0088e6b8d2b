"""One request for a page: the persona and the domain that its address names, and the links that keep to them."""

import gc
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError
from lorebook.doors.viewer.templating import TEMPLATES
from lorebook.store.memory.projects import Project

T = TypeVar("T")

EVERY_DOMAIN = "all"
PAGE = 40
NEWS = ("did", "to")
"""The fields of an address that tell of the last change."""
_MAX_OPEN = 8

PageNumber = Annotated[int, Query(ge=1, le=10**6)]


def open_book(persona: str, domain: str) -> Lorebook:
    """A project is opened in its own folder, so that its settings, files and code are those that its agents get."""
    if domain == EVERY_DOMAIN:
        return Lorebook.open(persona=persona)
    with Lorebook.open(persona=persona, domain=domain) as book:
        project = project_of(book)
    return Lorebook.open(persona=persona, domain=domain, folder=project.folder if project else None)


def project_of(book: Lorebook) -> Project | None:
    domain = book.view.domain
    return next((project for project in book.projects() if project.domain == domain), None)


class Books:
    """A cache of open books, by persona and domain. `persona` and `domain` are the defaults from the launch."""

    def __init__(self, persona: str, domain: str | None) -> None:
        self.persona, self.domain = persona, domain or EVERY_DOMAIN
        self._open: dict[tuple[str, str], Lorebook] = {}
        self._lock = threading.Lock()

    def get(self, persona: str, domain: str) -> Lorebook:
        with self._lock:
            book = self._open.pop((persona, domain), None)
            book = book or open_book(persona, domain)
            self._open[persona, domain] = book
            if len(self._open) > _MAX_OPEN:
                self._open.pop(next(iter(self._open))).close()
            return book

    def warm_up(self) -> None:
        """Load what the pages need, on a separate book, so that no page has to wait for it."""
        with suppress(LorebookError), Lorebook.open(persona=self.persona) as book:
            book.search("warm up", scope="memory", counts=False)
            book.brief()
            book.status()
            book.health(thorough=False)
        for name in TEMPLATES.list_templates():
            TEMPLATES.get_template(name)
        # All of that stays loaded, and a garbage collection that scanned it would delay some page.
        gc.freeze()

    def close(self) -> None:
        for book in self._open.values():
            book.close()


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    has_more: bool

    @classmethod
    def of(cls, items: Sequence[T], number: int) -> "Page[T]":
        """A page number beyond the end, as after items were removed, gives the last page."""
        number = max(1, min(number, -(-len(items) // PAGE)))
        return cls(items[(number - 1) * PAGE : number * PAGE], number, len(items) > number * PAGE)

    @classmethod
    def fetched(cls, fetch: Callable[[int, int], Sequence[T]], number: int) -> "Page[T]":
        """`fetch` takes an offset and a limit."""
        items = fetch((number - 1) * PAGE, PAGE + 1)
        return cls(items[:PAGE], number, len(items) > PAGE)


class Visit:
    def __init__(self, request: Request) -> None:
        self.request, self.asked, state = request, request.query_params, request.app.state
        self.books: Books = state.books
        self.csrf, self.read_only = state.keys.csrf, state.read_only
        self.persona = self.asked.get("persona") or self.books.persona
        self.domain = self.asked.get("domain") or self.books.domain

    @property
    def all(self) -> bool:
        return self.domain == EVERY_DOMAIN

    @cached_property
    def book(self) -> Lorebook:
        return self.books.get(self.persona, self.domain)

    def separate_book(self) -> Lorebook:
        """Open a book for slow work, so that other pages do not wait for it. The caller closes it."""
        return open_book(self.persona, self.domain)

    def url(self, path: str, /, **fields: object) -> str:
        """A page's address, with this persona and domain unless others are given."""
        fields = {"persona": self.persona, "domain": self.domain} | fields
        usual = {"persona": self.books.persona, "domain": self.books.domain, "page": 1}
        query = urlencode({name: value for name, value in fields.items() if value and value != usual.get(name)})
        return f"{path}?{query}" if query else path

    def here(self, /, **changes: object) -> str:
        """This page's address, without the notice of the last change."""
        return self.url(self.request.url.path, **{**self.asked, **dict.fromkeys(NEWS), **changes})

    def render(self, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
        personas, domains = [], []
        # The page that explains a damaged home cannot ask it for anything.
        with suppress(LorebookError):
            book = self.books.get(self.persona, EVERY_DOMAIN)
            personas, domains = book.personas.ids(), book.domain_names()
        page = TEMPLATES.get_template(f"{template}.html")
        text = page.render(visit=self, personas=personas, domains=domains, **values)
        return HTMLResponse(text.encode(errors="replace"), status_code)


Visiting = Annotated[Visit, Depends()]


def local_address(address: str) -> str | None:
    """The address, if it is one of the viewer's own."""
    return address if address.isprintable() and address[:1] == "/" and address[1:2] not in ("/", "\\") else None
