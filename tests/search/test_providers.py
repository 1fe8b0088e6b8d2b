"""Other memory services, against stand-ins that answer as their documents say."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lorebook import Lorebook

ANSWERS = {
    "/api/v1/memory/search": {"debug": {"hits": [{"id": "m1", "title": "Bees", "snippet": "Two hives"}]}},
    "/v3/atomic/search": {"data": {"items": [{"id": "a1", "content": "Keeps bees"}]}},
    "/v3/conversation/search": {"data": {"messages": [{"id": "c1", "content": "My bees swarmed"}]}},
    "/v3/wiki/search": {"data": {"results": [{"path": "bees.md", "snippet": "Bees dance"}]}},
}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.queries.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(ANSWERS[self.path]).encode() if self.path in ANSWERS else b"<html>")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.queries, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def configure(home, **urls):
    Lorebook.open(domain="personal").remember("The bees are Buckfast")
    with (home / "config.toml").open("a") as file:
        file.writelines(f'\n[providers.{name}]\nurl = "{url}"\n' for name, url in urls.items())


def test_their_results_stand_apart_as_candidates(home, cli, server):
    configure(home, memmy=server.url, memorycore=server.url, memoryknowledge=server.url)
    result = Lorebook.open().search("bees")
    assert [hit.text for hit in result.hits] == ["The bees are Buckfast"]
    assert [hit.text for hit in result.providers] == ["Bees: Two hives", "Keeps bees", "My bees swarmed", "Bees dance"]
    assert "Bees dance" in cli("search", "bees").stdout.partition("andidates")[2]


def test_a_provider_that_fails_is_only_a_warning(home, server):
    configure(home, memmy=f"{server.url}/elsewhere", nonesuch=server.url)
    result = Lorebook.open().search("bees")
    assert (len(result.hits), result.providers, sum("left out" in warning for warning in result.warnings)) == (1, (), 2)


def test_neither_a_group_nor_a_hook_asks_them(home, cli, server):
    configure(home, memmy=server.url)
    Lorebook.open(domain="group:telegram:-1").search("bees")
    cli.hook("claude", "UserPromptSubmit", prompt="What kind are the bees that I keep?")
    assert server.queries == []


def test_doctor_reports_each(home, cli, server):
    configure(home, memmy=server.url, memorycore=f"{server.url}/elsewhere", nonesuch=server.url)
    found = [(it.facets["name"], it.level) for it in Lorebook.open().doctor(probe=False) if it.check == "providers"]
    assert found == [("memmy", "ok"), ("memorycore", "warning"), ("nonesuch", "warning")]
    assert "memmy answered a search" in cli("doctor", status=None).stdout
