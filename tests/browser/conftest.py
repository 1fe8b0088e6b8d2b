"""A real Chromium. An error on its console, a dialog or a request to elsewhere fails any test."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.environment import OUTER_ENVIRONMENT

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium", path=OUTER_ENVIRONMENT["PATH"])
    assert program, "Chromium is not installed"
    environment = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": "/usr/bin:/bin"}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, env=environment)


@pytest.fixture
def page(browser, gui):
    base, faults = (url := gui()).partition("/?")[0], []
    with browser.new_context(base_url=base) as context:
        page = context.new_page()
        page.on("console", lambda message: _is_fault(message) and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        page.goto(url)
        yield page
    assert not faults


def _is_fault(message):
    """The browser also logs the status of a page that explains an error, which is no fault of that page."""
    is_problem_page = message.text.startswith("Failed to load resource") and "/static/" not in message.location["url"]
    return message.type in ("error", "warning") and not (is_problem_page and re.search("4(04|22)", message.text))
