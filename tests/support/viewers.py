"""The installed viewer, as a process."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from support.environment import ROOT
from support.systems import require_git

sys.path.append(str(ROOT / "examples"))
import tour

PAGES = "/ /sessions /subjects /graph /open /review /files /persona /briefing /health /doctor".split()
HOSTILE = '<script>alert(1)</script><img src="http://127.0.0.1:9/x" onerror=alert(2)> &amp; "></textarea>'


class Visitor:
    def __init__(self, url):
        self.http = httpx2.Client(base_url=url.partition("/?")[0], follow_redirects=True, timeout=60)
        self.http.get(url)

    def __call__(self, path, /, status=200, **fields):
        response = self.http.get(path, params=fields or None)
        assert response.status_code == status, response.text
        return response.text

    def do(self, action, id, status=200, **fields):
        csrf = re.search('name="csrf" value="(.+?)"', self("/confirm/forget", id=id))[1]
        response = self.http.post(f"/do/{action}", data={"csrf": csrf, "id": id, **fields})
        assert response.status_code == status, response.text
        return response


def press(page, name):
    """Click the first button of that name in a browser's page."""
    page.locator("main").locator("button, .button").filter(has_text=re.compile(f"^{name}…?$")).first.click()


@pytest.fixture
def gui(home):
    """Call it to start a viewer and get its address, token included."""

    def start(*arguments):
        command = [Path(sys.executable).with_name("lorebook"), "gui", "--port", "0", "--json", *arguments]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        return json.loads(b"".join(process.stdout.readline() for _ in range(3)))["url"]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def tidepool(home):
    require_git()
    tour.fill(Path.cwd())
