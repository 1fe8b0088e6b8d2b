"""The pages that say what Lorebook is doing must agree with what it does."""

import re
import shlex
from contextlib import chdir

import pytest
from playwright.sync_api import expect

from lorebook import Lorebook


@pytest.fixture
def elsewhere(home, tmp_path):
    """Another project than the one in which the viewer is started."""
    (folder := tmp_path / "some place elsewhere").mkdir()
    with Lorebook.open(folder=folder) as there:
        there.remember("Egrets nest here")
        yield there, folder


def verdict(page, address="/health"):
    page.goto(address)
    expect(page.locator(".findings")).to_contain_text("intact")
    return page.locator("#verdict")


def test_the_verdict_says_whether_sessions_are_captured(book, page, elsewhere):
    there, folder = elsewhere
    expect(verdict(page)).to_contain_text(re.compile("not being captured.+not installed in any host", re.S))
    expect(page.locator("main")).not_to_contain_text(re.compile("capturing|New ones are captured|L0|Applied"))
    assert [obstacle.check for obstacle in book.status().obstacles] == ["hosts"]

    book.install("claude")
    book.pause(folder)
    expect(verdict(page)).to_have_text("All is well, and new sessions are being captured.")
    page.get_by_label("Domain").select_option(there.view.domain)
    expect(page.locator("#verdict")).to_contain_text(re.compile("not being captured.+elsewhere is excluded", re.S))
    expect(page.locator(".findings")).to_contain_text("New ones are not captured here.")
    assert shlex.split(page.locator("#verdict code").inner_text())[-1] == str(folder)
    assert there.health().causes == there.status().obstacles


def test_a_slow_check_has_the_last_word(book, page):
    book.install("claude")
    (book.personas.path("default") / "SOUL.md").write_text("Be kind. " * 1_000)
    assert book.health(thorough=False).level == "ok"
    expect(verdict(page)).to_contain_text("crowds memory out of the briefing")


def test_passages_are_counted_for_the_persona(book, page, cli):
    cli("persona", "create", "other")
    for number in range(3):
        book.remember(f"Fact {number}")
    with Lorebook.open(persona="other") as other:
        other.remember("One fact")
    book.index()
    for persona, count in (("default", "3 of 3 passages"), ("other", "1 of 1 passage")):
        page.goto(f"/health?persona={persona}")
        expect(page.locator(".bars").first).to_contain_text(count)


@pytest.mark.parametrize("menu", ["Working in", "Domain"])
def test_the_briefing_is_of_the_projects_own_persona(page, cli, elsewhere, menu):
    there, folder = elsewhere
    cli("persona", "create", "pirate")
    (there.personas.path("pirate") / "SOUL.md").write_text("Talk like a pirate.")
    there.configure("default-persona", "pirate", project=True)
    with chdir(folder):
        told = cli.hook("claude", "SessionStart", source="startup")
    page.goto("/briefing")
    page.get_by_label(menu).select_option(there.view.domain)
    expect(page.locator("#briefing")).to_contain_text("Talk like a pirate.")
    assert page.locator("#briefing").text_content() == told
    page.get_by_role("link", name="Show the briefing of default instead").click()
    expect(page.locator("#briefing")).to_contain_text("Egrets nest here")
