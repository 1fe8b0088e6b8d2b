"""The Agent Memory Leaderboard's routes. Each `user_id` is a tenant of its own, under the token's."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, StringConstraints

from lorebook.base import limits
from lorebook.base.times import LATEST, to_datetime
from lorebook.base.values.items import ROLES
from lorebook.doors.http.auth import Bearer, Caller
from lorebook.doors.http.responses import answer
from lorebook.doors.server.tokens import digest

router = APIRouter()

Text = Annotated[str, StringConstraints(min_length=1)]
Key = Annotated[Text, StringConstraints(max_length=1_000)]

_MAX_HITS = 100


class Message(BaseModel):
    role: Key
    content: Text
    timestamp: int | None = Field(None, ge=0, lt=LATEST, description="Milliseconds since 1970.")


class Addition(BaseModel):
    request_id: Key
    user_id: Key
    session_id: Key
    messages: list[Message] = Field(min_length=1)


class Question(BaseModel):
    query: Annotated[Text, StringConstraints(max_length=limits.QUERY_CHARACTERS)]
    user_id: Key
    top_k: int = Field(ge=1)


class Receipt(BaseModel):
    success: bool
    request_id: str
    user_id: str
    session_id: str


class Recalled(BaseModel):
    id: str
    content: str
    score: float
    created_at: datetime


class Answers(BaseModel):
    data: list[Recalled]


@router.post("/add", response_model=Receipt)
def leaderboard_add(caller: Caller, body: Addition) -> Response:
    """The messages are durable and indexed before the answer."""
    # A message's id includes its text, so nothing is lost if a request id is reused for other text.
    messages = [
        _as_message(message) | {"id": digest(f"{place} {body.request_id!r} {message.content}")[:16]}
        for place, message in enumerate(body.messages)
    ]
    with caller.guest("write", tenant := _tenant(caller, body.user_id)) as book:
        book.add_messages(body.session_id, messages)
    while caller.service.tenants.keep_up(tenant):
        pass
    return answer({"success": True} | body.model_dump(include={"request_id", "user_id", "session_id"}))


@router.post("/search", response_model=Answers)
def leaderboard_search(caller: Caller, body: Question) -> Response:
    """Best first. An unknown user has no memories."""
    caller.token.require("read")
    if not caller.service.tenants.exists(tenant := _tenant(caller, body.user_id)):
        return answer({"data": []})
    with caller.guest("read", tenant) as book:
        hits = book.search(body.query, limit=min(body.top_k, _MAX_HITS), scope="memory").hits
    rows = [{"id": hit.id, "content": hit.text, "score": hit.score, "created_at": hit.time} for hit in hits]
    return answer({"data": rows})


def _tenant(caller: Bearer, user: str) -> str:
    """Name a user's tenant. The dot cannot clash, since no token's own tenant has one."""
    return f"{caller.token.tenant}.{digest(user)[:32]}"


def _as_message(message: Message) -> dict[str, Any]:
    """A role other than user or assistant is taken as a speaker's name."""
    role = message.role.lower()
    who = {"role": role} if role in ROLES else {"role": "user", "speaker": message.role}
    time = None if message.timestamp is None else to_datetime(message.timestamp)
    return who | {"text": message.content, "time": time}
