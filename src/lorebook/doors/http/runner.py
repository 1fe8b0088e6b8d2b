"""Listening on a port."""

import logging
import socket
import sys
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from lorebook.base.errors import Unavailable


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a socket that is already listening, and its URL."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    # Connections inherit this. Without it, each answer's body would wait for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, address(host, listener.getsockname()[1])


def address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Turn off Uvicorn's access log, which would record query strings."""
    quiet = {"access_log": False, "log_config": None, "server_header": False}
    return uvicorn.Server(uvicorn.Config(app, ws="none", timeout_graceful_shutdown=5, timeout_keep_alive=75, **quiet))  # type: ignore[arg-type]


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until the process is stopped. Only our own lines are logged, since a library's may quote a request."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.name.startswith("lorebook"))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler], force=True)
    logging.getLogger("lorebook").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        server_for(app).run([listener])
