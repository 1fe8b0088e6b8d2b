"""A server with more requests than it can answer."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx2
import pytest

from lorebook.base import limits
from lorebook.replication.sync.connection import Connection

from support.helpers import eventually


@pytest.fixture(autouse=True)
def two_places(monkeypatch):
    monkeypatch.setattr(limits, "ACTIVE_REQUESTS", 2)


def test_a_full_server_refuses_at_once_and_stays_healthy_and_our_client_tries_again(site):
    agent, monitor = site.caller("personal"), site.caller(access="metrics")
    with ThreadPoolExecutor() as threads, closing(Connection("up", site.url, agent.token)) as client:

        def refusals():
            counts = (line.split()[-1] for line in monitor.http.get("/metrics").text.splitlines() if '"503"' in line)
            return float(next(counts, 0))

        with site.service.tenants.use("ada"):
            waiting = [threads.submit(agent.read, "status") for _ in range(2)]
            eventually(lambda: site.service.tenants._open["ada"].users == 3)
            refused = agent.http.post("/v1/remember", json={"text": "The zebra is refused"})
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert httpx2.get(f"{site.url}/health").json()["ok"]
            before = refusals()
            retried = threads.submit(client.post, "/v1/remember", {"text": "The heron gets in"})
            eventually(lambda: refusals() > before)
        assert retried.result()["created"]
        assert all(request.result() for request in waiting)
    assert agent.found("zebra heron") == ["The heron gets in"]


def test_slow_uploads_open_streams_and_failures_keep_no_place(site):
    agent = site.caller("personal")
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"notifications": {"toolsListChanged": True}, "_meta": meta}
    listen = {"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params}
    headers = {"accept": "*/*", "mcp-protocol-version": "2026-07-28", "mcp-method": "subscriptions/listen"}
    with ExitStack() as stack:
        for _ in range(3):
            upload = stack.enter_context(socket.create_connection(("127.0.0.1", httpx2.URL(site.url).port)))
            upload.sendall(
                b"POST /oauth/token HTTP/1.1\r\nHost: 127.0.0.1\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n"
            )
            assert upload.recv(100).startswith(b"HTTP/1.1 100")
            stream = stack.enter_context(agent.http.stream("POST", "/mcp", headers=headers, json=listen))
            assert stream.headers["content-type"].startswith("text/event-stream"), stream.read()
            agent("get", 404, id="nothing")
        assert agent.read("status")
