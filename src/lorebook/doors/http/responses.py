"""How results and failures look over HTTP."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from lorebook.base.errors import InvalidInput, LorebookError, NotFound, Refused
from lorebook.base.json_codec import to_json
from lorebook.store.log.sqlite import Diverged

_STATUSES = {InvalidInput: 422, NotFound: 404, Refused: 403, Diverged: 409}
_ROUTING = {404: "There is no such route. /openapi.json lists them.", 405: "Use a method that the Allow header names."}


class Problem(BaseModel):
    error: str = Field(description="The status in words, such as not_found.")
    message: str = Field(description="The cause, and the next step.")


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Respond with the same JSON that the command line prints."""
    return Response(to_json(value).encode(errors="replace"), status, headers, "application/json")


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """Respond with an error. The leaderboard's client and FastAPI's clients look for it in `detail`."""
    error = {413: "too_large", 422: "invalid_input"}.get(status) or HTTPStatus(status).name.lower()
    waiting = {"retry-after": "1"} if status == 503 else {}
    body = {"error": error, "message": message, "detail": {"reason": message}}
    return answer(body, status, {**waiting, **(headers or {})})


def status_of(error: LorebookError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, LorebookError):
        return problem(status_of(error), str(error))
    if isinstance(error, HTTPException):
        return problem(error.status_code, _ROUTING.get(error.status_code, str(error.detail)), error.headers)
    assert isinstance(error, RequestValidationError)
    faults = (f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg']}" for fault in error.errors()[:5])
    is_unread = any(tuple(fault["loc"]) == ("body",) for fault in error.errors())
    remedy = "Send JSON, as application/json, that fits /openapi.json" if is_unread else "Correct that"
    return problem(422, f"{'; '.join(faults)}. {remedy}.")
