"""Changing memory in the viewer, and taking the change back."""

import pytest
from playwright.sync_api import expect

from support.helpers import converse, found, load, said
from support.viewers import press


def standing(book):
    """What agents and reviewers get of the entries."""
    entries = [item for item in book.export(all=True) if item.kind == "entry"]
    return sorted((it.id, it.text, it.state, it.status, it.needs_check, it.until) for it in entries)


@pytest.mark.parametrize(
    ("text", "presses", "back"),
    [
        ("Replay the 31", ["Close"], "Reopen"),
        ("Replay the 31", ["Pin"], "Unpin"),
        ("Replay the 31", ["Correct", "Save"], "Go back to that"),
        ("Wire up paging", ["Reopen"], "Close it as before"),
        ("Always run the billing", ["Accept", "Accept"], "Return it to review"),
        ("Always run the billing", ["Reject"], "Bring it back"),
        ("The relay waits", ["Still true"], "Check it again"),
        ("The relay waits", ["Retire"], "Bring it back"),
        ("relay runs on", ["Correct", "Save"], "Go back to that"),
        ("relay runs on", ["Retract"], "Bring it back"),
    ],
)
def test_a_change_is_taken_back_from_the_entrys_page_after_a_restart(tidepool, book, page, gui, text, presses, back):
    before = standing(book)
    page.goto(f"/item?id={next(id for id, words, *_ in before if words.startswith(text))}")
    for name in presses:
        if name == "Save":
            page.get_by_role("textbox").fill("Something else")
        press(page, name)
    expect(page.get_by_role("status")).to_be_visible()
    assert standing(book) != before or presses == ["Pin"]

    entry = page.locator(".facts .id").inner_text()
    with page.context.browser.new_context() as later:
        page = later.new_page()
        page.goto(gui().replace("/?", f"/item?id={entry}&"))
        press(page, back)
        expect(page.get_by_role("status")).to_be_visible()
        expect(page.get_by_role("button", name=presses[0]).or_(page.get_by_text(presses[0])).first).to_be_visible()
    assert standing(book) == before


def test_reported_work_is_accepted_or_refused_and_a_reopening_is_undone(tidepool, book, page):
    page.goto("/review")
    page.get_by_role("link", name="Reported done").click()
    press(page, "It is not done")
    expect(page.locator(".empty")).to_contain_text("No report waits.")
    assert "Wire up paging for charges that still fail." in found(book, "", status="open")
    press(page, "Undo")
    press(page, "Accept as done")
    expect(page.get_by_role("status")).to_have_text("Accepted as done.")
    assert found(book, "", status="accepted") == ["Paging is wired up to the on-call schedule."]
    assert not found(book, "paging", status="open")

    book.done((own := book.remember("Rotate the keys", type="task")).id)
    for task in (own, book.search("Wire up paging", status="done").hits[0]):
        page.goto(f"/item?id={task.id}")
        press(page, "Reopen")
        press(page, "Undo")
        expect(page.locator(".about").first).to_contain_text("closed")
        expect(page.locator(".facts .id")).to_have_text(task.id)


def test_what_was_rejected_can_be_found_again(book, page):
    book.review(book.remember("Always push to main", type="rule", origin="agent").id, "reject")
    page.goto("/review")
    page.get_by_role("link", name="Withdrawn").click()
    page.get_by_role("link", name="Always push to main").click()
    press(page, "Bring it back")
    expect(page.locator(".about").first).to_contain_text("waits for review")


def test_an_erasures_preview_can_show_everything_whole_and_linked(book, page):
    load(book, said(*(f"Line {number}. {'And so on. ' * 30}End of {number}." for number in range(100))))
    page.goto("/session?id=chat")
    press(page, "Erase session")
    expect(page.locator("#main li.card")).to_have_count(20)
    press(page, "Show all 100")
    expect(page.locator("#main li.card")).to_contain_text([f"End of {number}." for number in range(100)])
    expect(page.get_by_role("button", name="Erase")).to_be_in_viewport()
    page.get_by_role("link", name="Open", exact=True).nth(90).click()
    expect(page.locator(".chosen")).to_contain_text("Line 90.")
    page.go_back()
    press(page, "Erase")
    expect(page.get_by_role("status")).to_have_text("Erased.")
    assert not book.timeline()


def test_an_action_keeps_the_scroll_position(book, page):
    for number in range(30):
        book.remember(f"Task {number}", type="task")
    converse(book, *(f"Prompt {number}" for number in range(18)))

    def check(address, name, *confirmations):
        page.goto(address)
        button = page.locator("main").get_by_text(name, exact=True).nth(15)
        button.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        assert top > 500
        with page.expect_navigation():
            button.click()
        for confirmation in confirmations:
            with page.expect_navigation():
                press(page, confirmation)
        page.wait_for_function("top => Math.abs(scrollY - top) < 2", arg=top)

    check("/open", "Close")
    expect(page.get_by_role("status")).to_be_in_viewport()
    check("/session?id=s1", "Forget…", "Cancel")
    check("/session?id=s1", "Forget…", "Forget")


def test_a_correction_of_only_spaces_is_explained(book, page):
    page.goto(address := f"/item?id={book.remember('Releases ship on Tuesdays').id}")
    press(page, "Correct")
    page.get_by_role("textbox").fill("   ")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("The correction is empty. Type the new text")
    press(page, "Go back")
    expect(page).to_have_url(address)
