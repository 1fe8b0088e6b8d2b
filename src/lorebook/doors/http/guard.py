"""Middleware that checks each request's host, origin, token, rate and size, and the load, before a route sees it."""

import math
import re
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

from anyio import fail_after, to_thread
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lorebook.base import limits
from lorebook.base.errors import LorebookError
from lorebook.base.http_client import is_on_this_machine
from lorebook.doors.http.admission import Admission
from lorebook.doors.http.metrics import Metrics
from lorebook.doors.http.origins import CONNECTORS
from lorebook.doors.http.responses import problem, status_of
from lorebook.doors.server.service import Service, log_failure, logger
from lorebook.doors.server.tokens import Token

_SIGN_IN = ("/oauth/", "/.well-known/")
_MONITORING = ("/health", "/metrics")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_MAX_CALLERS = 10_000


@dataclass(frozen=True)
class Options:
    public_url: str | None = None
    leaderboard: bool = False
    rate: int = limits.REQUESTS_A_MINUTE
    allowed_origins: tuple[str, ...] = ()

    @property
    def origins(self) -> tuple[str, ...]:
        """The other sites that may call. The connectors can reach only a server that has a public address."""
        return (*self.allowed_origins, *(CONNECTORS if self.public_url else ()))


class RateLimiter:
    """Token buckets that hold a minute's requests. The least recently used buckets are dropped."""

    def __init__(self) -> None:
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def wait(self, caller: str, per_minute: int) -> int:
        """Count a request and return 0, or return how many seconds the caller has to wait."""
        left, then = self._buckets.pop(caller, (per_minute, 0.0))
        left = min(per_minute, left + ((now := time.monotonic()) - then) * per_minute / 60)
        self._buckets[caller] = left - (left >= 1), now
        if len(self._buckets) > _MAX_CALLERS:
            self._buckets.popitem(last=False)
        return 0 if left >= 1 else math.ceil((1 - left) * 60 / per_minute)


class Guard:
    """Stores the `token` and the server's own `base` address in the request's state."""

    def __init__(self, app: ASGIApp, service: Service, options: Options, metrics: Metrics) -> None:
        self._app, self._service, self._options, self._metrics = app, service, options, metrics
        self._rates = RateLimiter()
        # A server that is only busy must not look dead to its load balancer.
        self._work, self._monitoring = Admission(limits.ACTIVE_REQUESTS), Admission(limits.MONITORING_REQUESTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # A redirect to the path without its slash would not know the scheme that the client used.
        scope["path"] = scope["path"].rstrip("/") or "/"
        request, started, status = Request(scope, receive), time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            if refusal := await self._check(request) or await self._read(request):
                await refusal(scope, receive, sending)
            else:
                await self._answer(request, sending)
        except ClientDisconnect:
            return None
        except Exception as error:
            if isinstance(error, LorebookError):
                failure = problem(status_of(error), str(error))
            else:
                log_failure("answering a request", error)
                failure = problem(500, "The server failed. Its log says where; please report that.")
            if not status:
                await failure(scope, receive, sending)
        # Log the route's pattern, and never the path or the query, in which a caller may put anything.
        route = "/mcp" if scope["path"] == "/mcp" else getattr(scope.get("route"), "path", "-")
        seconds = time.perf_counter() - started
        method, token = request.method if request.method in _METHODS else "-", scope["state"].get("token")
        self._metrics.count(method, route, status, seconds)
        if route != "/health" or status != 200:
            logger.info("%s %s %d %.0f ms %s", method, route, status, 1000 * seconds, token.id if token else "-")
        return None

    async def _check(self, request: Request) -> Response | None:
        path, request.state.token = request.scope["path"], None
        # A load balancer's health check may use any host name.
        if path == "/health":
            return None
        if (base := self._base(request.headers.get("host", ""))) is None:
            return problem(421, "This server does not go by that name. Start it with that --public-url.")
        if request.headers.get("origin", base) not in (base, *self._options.origins):
            return problem(403, "A page of that origin may not call this server. Name it with `serve --allow-origin`.")
        request.state.base, secret = base, _secret(request)
        if secret and not path.startswith(_SIGN_IN):
            with self._admission(request).place():
                request.state.token = await to_thread.run_sync(self._service.tokens.verify, secret)
        token: Token | None = request.state.token
        caller = token.parent or token.id if token else request.client.host if request.client else ""
        rate = self._options.rate if token else min(self._options.rate, limits.ANONYMOUS_REQUESTS_A_MINUTE)
        if wait := self._rates.wait(caller, rate):
            message = f"More than {rate:,} requests came in a minute. Try again in {wait} s."
            return problem(429, message, {"retry-after": str(wait)})
        if token or path.startswith(_SIGN_IN):
            return None
        cause = "That token is unknown, revoked or expired" if secret else "This needs a token"
        challenge = f'Bearer resource_metadata="{base}/.well-known/oauth-protected-resource/mcp"'
        headers = {"www-authenticate": challenge + ', error="invalid_token"' * bool(secret)}
        return problem(401, f"{cause}. Send `Authorization: Bearer` with one from `lorebook token create`.", headers)

    async def _read(self, request: Request) -> Response | None:
        token, body = request.state.token, bytearray()
        is_push = token and token.may("owner") and request.scope["path"] == "/v1/sync/events"
        most = limits.BATCH_BYTES if is_push else limits.REQUEST_BYTES if token else limits.ANONYMOUS_REQUEST_BYTES
        too_large = problem(413, f"A request here holds at most {most:,} bytes. Send it in parts.")
        if int(request.headers.get("content-length", 0)) > most:
            return too_large
        try:
            with fail_after(limits.UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > most:
                        return too_large
        except TimeoutError:
            return problem(408, f"The request took over {limits.UPLOAD_SECONDS} s to arrive. Send it in parts.")
        request.state.body = bytes(body)
        if body and "json" in request.headers.get("content-type", "").lower():
            try:
                # This parser also refuses what would fail later: deep nesting, NaN, and half of a surrogate pair.
                from_json(request.state.body, allow_inf_nan=False)
            except ValueError as error:
                return problem(422, f"The body is not valid JSON: {error}. Send it whole, in UTF-8.")
        return None

    async def _answer(self, request: Request, send: Send) -> None:
        """A request has a place only while the server works. A slow upload, a slow reader or a stream has none."""
        with self._admission(request).place() as leave:

            async def sending(message: Message) -> None:
                leave()
                await send(message)

            await self._app(request.scope, _replay_body(request.state.body, request.receive), sending)

    def _admission(self, request: Request) -> Admission:
        return self._monitoring if request.scope["path"] in _MONITORING else self._work

    def _base(self, host: str) -> str | None:
        """Accept only the public URL and loopback names, since any other could be DNS rebinding."""
        if public := self._options.public_url:
            scheme, name = public.split("://")
            if host.lower() in (name, f"{name}:{443 if scheme == 'https' else 80}"):
                return public
        return loopback_base(host)


def loopback_base(host: str) -> str | None:
    with suppress(ValueError):
        if re.fullmatch(r"[\w.:\[\]-]+", host) and is_on_this_machine(base := f"http://{host}"):
            return base
    return None


def _secret(request: Request) -> str:
    """Read the token, whether it follows `Bearer` or `Token`, stands alone, or is sent as an API key."""
    given = request.headers.get("authorization") or request.headers.get("x-api-key", "")
    return given.strip().rpartition(" ")[2]


def _replay_body(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
