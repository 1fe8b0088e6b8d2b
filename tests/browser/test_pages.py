"""The viewer in a real Chromium. An error on its console, a dialog or a request to elsewhere fails any test."""

import re
import shutil
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from support.environment import OUTER_ENVIRONMENT
from support.helpers import converse, distill, files_holding, found
from support.viewers import HOSTILE, PAGES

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
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        page.goto(url)
        yield page
    assert not faults


def search(page, text):
    # A browser gives the focus when it next draws, which may be after the page has loaded.
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type(text)


def press(page, name):
    page.locator("main").locator("button, .button").filter(has_text=re.compile(f"^{name}…?$")).first.click()


def test_search_evidence_correct_undo_and_forget(tidepool, page, book):
    search(page, "idemp")
    expect(page.locator("mark").first).to_have_text("idempotency")
    page.get_by_label("Type").select_option("decision")
    expect(page.locator(".card")).to_have_count(1)
    expect(page).to_have_url("/?q=idemp&type=decision")
    page.reload()
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("mark").last).to_have_text("the order id is the idempotency key")

    press(page, "Correct")
    page.get_by_label("The new text").fill("Send the invoice number\nas the key")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Send the invoice number as the key")
    assert found(book, "key", type="decision") == ["Send the invoice number\nas the key"]
    press(page, "Undo")
    expect(page.locator("h1")).to_contain_text("Never call the payment gateway")

    press(page, "Forget")
    press(page, "Cancel")
    assert found(book, "idempotency", type="decision")
    press(page, "Forget")
    press(page, "Forget")
    expect(page.get_by_role("status")).to_contain_text("Forgotten.")
    assert not found(book, "idempotency", type="decision")


def test_a_citation_is_a_group_apart_and_a_turn_has_its_code_rendered(tidepool, page):
    search(page, "retry_delay")
    page.get_by_role("region", name="Repository").get_by_role("link", name="relay.py").click()
    expect(page.locator("pre .nf")).to_have_text("retry_delay")
    page.keyboard.press("/")
    search(page, "mark_paid")
    page.get_by_role("region", name="Memory").get_by_role("link", name="mark_paid").click()
    expect(page.locator(".chosen strong")).to_have_text("inside")
    expect(page.locator(".chosen pre .k")).to_have_text("with")


def test_review(tidepool, page, book):
    page.goto("/review")
    press(page, "Reject")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_have_text("Rejected.")
    press(page, "Accept")
    press(page, "Accept")
    expect(page.get_by_role("status")).to_have_text("Accepted.")
    assert "Always run the billing tests" in book.brief().text
    page.get_by_role("link", name="waits at most a minute").click()
    expect(page.locator(".gi").last).to_contain_text("120")
    press(page, "Retire")
    press(page, "Retire")
    expect(page.get_by_role("status")).to_have_text("Retired.")
    assert not book.candidates()


def test_close_pin_and_erase(tidepool, page, book, home):
    page.goto("/open")
    press(page, "Close")
    expect(page.locator(".card")).to_have_count(2)
    press(page, "Undo")
    expect(page.locator(".card")).to_have_count(3)
    page.get_by_role("link", name="Replay the 31").click()
    press(page, "Pin")
    expect(page.locator(".facts")).to_contain_text("pinned")
    press(page, "Undo")
    expect(page.locator(".facts")).to_contain_text("hot")

    page.goto("/sessions")
    page.get_by_role("link", name="invoice tests").click()
    press(page, "Erase session")
    expect(page.locator("h2").first).to_have_text("This erases 6 items")
    assert files_holding(home, "tax office")
    press(page, "Erase")
    expect(page.get_by_role("status")).to_have_text("Erased.")
    assert not files_holding(home, "tax office")


def test_a_double_click_does_one_thing(book, page):
    entry = book.remember("Releases ship on Tuesdays", type="task")
    page.goto(f"/item?id={entry.id}")
    correct = page.locator("summary")
    place = correct.bounding_box()
    correct.click()
    expect(page.get_by_label("The new text")).to_be_focused()
    assert correct.bounding_box() == place

    page.goto(f"/confirm/forget?id={entry.id}")
    twice = """form => [1, 2].map(() => form.dispatchEvent(new Event("submit", {bubbles: true, cancelable: true})))"""
    assert page.locator("form[method=post]").evaluate(twice) == [True, False]


def test_the_keys_move_among_hits_after_enter_and_among_turns(book, page):
    converse(book, "The outbox is in Postgres")
    page.get_by_role("searchbox").fill("outbox")
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text("outbox")
    page.keyboard.press("ArrowDown")
    expect(page.locator("a.text").first).to_be_focused()
    page.goto("/session?id=s1")
    page.keyboard.type("jj")
    expect(page.locator(".turn .stop").last).to_be_focused()


def test_the_briefings_choices_leave_the_viewers_domain_alone(tidepool, page):
    page.goto("/briefing")
    page.get_by_label("Working in").select_option("personal")
    expect(page).to_have_url(re.compile("place=personal"))
    expect(page.get_by_label("Domain")).to_have_value("all")
    expect(page.locator("#briefing")).not_to_contain_text("payment gateway")


def test_choosing_a_domain_keeps_the_search(tidepool, page):
    search(page, "commits")
    expect(page).to_have_url("/?q=commits")
    page.get_by_label("Domain").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/?q=commits&persona=default&domain=personal")
    expect(page.get_by_role("searchbox")).to_have_value("commits")


def test_the_graph_follows_its_date(tidepool, page):
    page.goto("/graph")
    expect(page.locator(".edge")).to_have_count(9)
    page.get_by_label("As of").fill(str(date.today() - timedelta(25)))
    expect(page.locator(".edge")).to_have_count(4)


def test_html_and_script_show_as_typed(book, page, home):
    converse(book, f"Keep {HOSTILE} ![x](http://127.0.0.1:9/y.png)", session=HOSTILE.replace("/", ""))
    distill(book, {"quote": f"Keep {HOSTILE}", "type": "task", "reason": HOSTILE})
    book.remember(HOSTILE, type="rule", origin="agent")
    book.add_subject("queue", display=HOSTILE)
    book.save("queue", "uses", HOSTILE)
    (home / "personas/default/USER.md").write_text(f"Likes {HOSTILE}")
    task, message = book.search(type="task").hits[0], book.timeline()[0]
    items = [f"/{path}?id={one.id}" for path in ("item", "confirm/forget") for one in (task, message)]
    for path in (*PAGES[:-2], "/?q=script", "/subject?name=queue", *items):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main script, main img")).to_have_count(0)


@pytest.mark.parametrize("is_full", [False, True])
def test_every_page_fits_a_narrow_screen(request, page, is_full):
    paths = [*PAGES, "/?q=retry_delay"]
    if is_full:
        request.getfixturevalue("tidepool")
        paths += ["/session?id=tidepool-0", "/subject?name=relay"]
    page.set_viewport_size({"width": 360, "height": 700})
    for path in paths:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        if not is_full and path in PAGES[:6]:
            expect(page.locator(".empty code").first).to_contain_text("lorebook")
    page.goto("/health")
    expect(page.locator(".findings")).to_contain_text("intact")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    body, dark = page.locator("body"), "rgb(21, 24, 26)"
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(body).not_to_have_css("background-color", dark)
