"""Replies in pages, for a caller that asks with `?page=`. A GPT Action fails on a reply that is too long.

The JSON text is cut, and not its lists, so that one rule bounds every route, and a single huge message too.
"""

import math
from collections.abc import Callable, Coroutine
from hashlib import sha256
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.doors.http.responses import answer

# A character at most doubles, by being escaped or by counting as two in UTF-16. The rest is for the other fields.
_PART = limits.PAGED_REPLY_CHARACTERS // 2 - 500
_ABOUT = "Start with 1. If the reply has `next_page`, repeat the same request with that to read on."


class ReplyPage(BaseModel):
    """A part of a reply that is too long to be sent whole."""

    page: int
    pages: int
    next_page: int | None
    digest: str = Field(description="Of the whole reply. If it differs between pages, the reply changed meanwhile.")
    part: str = Field(description="The parts of all pages, joined, are the reply's JSON.")


async def note_page(request: Request, page: Annotated[int | None, Query(ge=1, description=_ABOUT)] = None) -> int:
    request.state.page = page
    return page or 1


async def first_page_only(page: Annotated[int, Depends(note_page)]) -> None:
    if page > 1:
        raise InvalidInput("Asking for a later page would repeat this change, so nothing was done. Send page=1.")


class PagedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def paged(request: Request) -> Response:
            whole = await handle(request)
            return _page_of(whole, request.state.page) if request.state.page else whole

        return paged


def require_paging(document: dict[str, Any]) -> None:
    """Change an OpenAPI document so that a model that follows it always asks for a page."""
    document["components"]["schemas"]["ReplyPage"] = ReplyPage.model_json_schema()
    for operation in (operation for methods in document["paths"].values() for operation in methods.values()):
        page = next(parameter for parameter in operation["parameters"] if parameter["name"] == "page")
        page |= {"required": True, "schema": {"type": "integer", "minimum": 1, "default": 1}}
        reply = operation["responses"]["200"]["content"]["application/json"]
        reply["schema"] = {"anyOf": [reply["schema"], {"$ref": "#/components/schemas/ReplyPage"}]}


def _page_of(whole: Response, page: int) -> Response:
    text = bytes(whole.body).decode()
    fits = len(text.encode("utf-16-le")) // 2 < limits.PAGED_REPLY_CHARACTERS
    if page > (pages := 1 if fits else math.ceil(len(text) / _PART)):
        raise InvalidInput(f"This reply ends with page {pages}. Ask for that or an earlier one.")
    if fits:
        return whole
    part, digest = text[(page - 1) * _PART : page * _PART], sha256(whole.body).hexdigest()[:12]
    next_page = page + 1 if page < pages else None
    return answer(dict(ReplyPage(page=page, pages=pages, next_page=next_page, digest=digest, part=part)))
