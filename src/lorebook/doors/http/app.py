"""The application, and its OpenAPI document."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from lorebook import __version__
from lorebook.base import limits
from lorebook.base.errors import LorebookError
from lorebook.doors.http import leaderboard, owner_routes, rest, signin
from lorebook.doors.http.guard import Guard, Options
from lorebook.doors.http.metrics import Metrics
from lorebook.doors.http.origins import add_cors
from lorebook.doors.http.paging import require_paging
from lorebook.doors.http.remote_mcp import RemoteMcp
from lorebook.doors.http.responses import Problem, answer, explain
from lorebook.doors.server.service import Service


def create_app(service: Service, options: Options) -> FastAPI:
    mcp, metrics = RemoteMcp(), Metrics(service)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Each request that is admitted gets a thread, so none waits for one.
        to_thread.current_default_thread_limiter().total_tokens = limits.ACTIVE_REQUESTS + limits.MONITORING_REQUESTS
        async with mcp.running():
            yield

    routers = [rest.router, owner_routes.router, *[leaderboard.router] * options.leaderboard]
    app = _documented_app(routers, lifespan=lifespan)
    document = _document(app)
    app.state.service = service
    app.include_router(signin.router)
    app.add_route("/mcp", mcp)  # type: ignore[arg-type]
    for kind in (LorebookError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    app.add_middleware(Guard, service=service, options=options, metrics=metrics)
    add_cors(app, options.origins)

    @app.get("/health")
    @app.head("/health", include_in_schema=False)
    def health() -> Response:
        service.records.rows("SELECT 1")
        protocol = {"protocol": "agent-memory-leaderboard"} if options.leaderboard else {}
        return answer({"ok": True, "service": "lorebook"} | protocol)

    @app.get("/openapi.json")
    async def openapi(request: Request) -> Response:
        return answer(document | {"servers": [{"url": request.state.base}]})

    @app.get("/metrics")
    async def prometheus(request: Request) -> Response:
        request.state.token.require("metrics")
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def action_document(url: str) -> dict[str, Any]:
    """The routes that an agent's token can use, for a GPT Action."""
    require_paging(document := _document(_documented_app([rest.router])))
    return document | {"servers": [{"url": url}]}


def _documented_app(routers: Sequence[APIRouter], **settings: Any) -> FastAPI:
    app = FastAPI(
        title="Lorebook",
        version=__version__,
        description="One person's long-term memory, shared by all of their agents.",
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Problem}, "503": {"model": Problem}},
        **settings,
    )
    for router in routers:
        app.include_router(router)
    return app


def _document(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}
