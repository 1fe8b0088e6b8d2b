"""When a call is tried again, and after how long."""

import time

import httpx2
import pytest

from lorebook import Unavailable
from lorebook.base import http_client
from lorebook.replication.sync.connection import Connection

URL = "http://127.0.0.1"


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    return slept


def always_answer(monkeypatch, status, headers):
    response = httpx2.Response(status, headers=headers, json={"error": "busy"})
    monkeypatch.setattr(httpx2.Client, "request", lambda *arguments, **options: response)


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (500, {}, [0.5, 1, 2]),
        (429, {"retry-after": "1.5"}, [1.5, 1.5, 2]),
        (429, {"retry-after": "61"}, []),
        (503, {"x-should-retry": "false"}, []),
        (401, {}, []),
    ],
)
def test_a_service_is_retried_no_sooner_than_it_asks(monkeypatch, waits, status, headers, expected):
    always_answer(monkeypatch, status, headers)
    with pytest.raises(Unavailable, match=f"answered {status}: busy"):
        http_client.post(URL, {}, {}, timeout=1, attempts=4)
    assert waits == expected


@pytest.mark.parametrize(("status", "asked", "expected"), [(429, "2", [2] * 3), (503, "99", [30] * 3), (500, "2", [])])
def test_a_busy_lorebook_server_gets_the_wait_that_it_asks_for(monkeypatch, waits, status, asked, expected):
    always_answer(monkeypatch, status, {"retry-after": asked})
    with pytest.raises(Unavailable, match=f"answered {status}"):
        Connection("office", URL, None).get("/")
    assert waits == expected
