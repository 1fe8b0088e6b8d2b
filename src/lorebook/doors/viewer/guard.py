"""Checks on every request, since other sites and other users of this machine can reach a loopback port too."""

import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from lorebook.base import limits
from lorebook.doors.http.guard import loopback_base

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    # Erased text must not live on in the browser's cache.
    "cache-control": "no-store",
}

CallNext = Callable[[Request], Awaitable[Response]]


class Keys:
    """The secrets of one launch. The `token` is traded for the `cookie`, and each form carries `csrf`."""

    def __init__(self) -> None:
        self.token, self.cookie, self.csrf = (secrets.token_urlsafe(24) for _ in range(3))
        self._single_use: str | None = None

    def single_use(self) -> str:
        """A token for a browser's command line, which every user of the machine can read."""
        self._single_use = secrets.token_urlsafe(24)
        return self._single_use

    def admit(self, token: str) -> bool:
        if self._single_use and _same(token, self._single_use):
            self._single_use = None
            return True
        return _same(token, self.token)


async def guard(keys: Keys, request: Request, call_next: CallNext) -> Response:
    """Check a request, store a posted `form` in its state, and add the security headers to the response."""
    response = await _intercept(keys, request) or await call_next(request)
    response.headers.update(_HEADERS)
    return response


async def _intercept(keys: Keys, request: Request) -> Response | None:
    if (base := loopback_base(request.headers.get("host", ""))) is None:
        return PlainTextResponse("The viewer answers only as 127.0.0.1 or localhost. Use one of those.", 421)
    # A browser shares cookies among all ports of a host, and two viewers must not take each other's.
    cookie = f"lorebook-{request.scope['server'][1]}"
    if keys.admit(request.query_params.get("token", "")):
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        response.set_cookie(cookie, keys.cookie, httponly=True, samesite="lax")
        return response
    if not _same(request.cookies.get(cookie, ""), keys.cookie):
        return PlainTextResponse("Open the address that `lorebook gui` printed. It is new at each start.", 401)
    if request.method != "POST":
        return None
    if not 0 < int(request.headers.get("content-length", 0)) <= limits.REQUEST_BYTES:
        return PlainTextResponse(f"A form holds up to {limits.REQUEST_BYTES:,} bytes. Go back and shorten it.", 413)
    form = request.state.form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    if request.headers.get("origin", base) != base or not _same(form.get("csrf", ""), keys.csrf):
        return PlainTextResponse("That form is not this viewer's. Go back, reload the page and try again.", 403)
    return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
