"""Finding and reading in the viewer, in a real Chromium."""

import re
from contextlib import chdir
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from lorebook.base.ids import CITED

from support.helpers import converse, distill, files_holding, found
from support.sessions import edit, run, work
from support.viewers import HOSTILE, PAGES, press


def search(page, text):
    # A browser gives the focus when it next draws, which may be after the page has loaded.
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type(text)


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
    expect(page.get_by_role("status")).to_have_text("Rejected.")
    press(page, "Accept as done")
    expect(page.get_by_role("status")).to_have_text("Accepted as done.")
    press(page, "Accept")
    press(page, "Accept")
    expect(page.get_by_role("status")).to_have_text("Accepted.")
    assert "Always run the billing tests" in book.brief().text
    page.get_by_role("link", name="waits at most a minute").click()
    expect(page.locator(".gi").last).to_contain_text("120")
    press(page, "Retire")
    expect(page.get_by_role("status")).to_have_text("Retired.")
    assert not book.candidates()


def test_close_pin_and_erase(tidepool, page, book, home):
    page.goto("/open")
    press(page, "Close")
    expect(page.locator(".card")).to_have_count(1)
    press(page, "Undo")
    expect(page.locator(".card")).to_have_count(2)
    page.get_by_role("link", name="Replay the 31").click()
    press(page, "Pin")
    expect(page.locator(".facts")).to_contain_text("pinned")
    press(page, "Undo")
    expect(page.locator(".facts")).to_contain_text("hot")

    page.goto("/sessions")
    page.get_by_role("link", name="invoice tests").click()
    press(page, "Erase session")
    expect(page.locator("h2").first).to_have_text("This erases 7 items")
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
    for path in (*(path for path in PAGES[:-2] if path != "/files"), "/?q=script", "/subject?name=queue", *items):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main script, main img")).to_have_count(0)


@pytest.mark.parametrize("is_full", [False, True])
def test_every_page_fits_a_narrow_screen(request, page, is_full):
    paths = [*PAGES, "/?q=retry_delay"]
    if is_full:
        request.getfixturevalue("tidepool")
        paths += ["/session?id=tidepool-0", "/subject?name=relay", "/files?path=relay.py"]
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


FILLER = "".join(f"Paragraph {number} is about the weather.\n\n" for number in range(150))


def test_a_session_has_its_title_and_the_command_that_resumes_it(tidepool, page, book):
    page.goto("/sessions")
    card = page.locator(".card", has_text="Stop charging customers twice")
    expect(card.locator(".command code")).to_have_text(resume := book.session("tidepool-0").resume)
    assert resume.endswith("claude --resume tidepool-0")
    card.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Stop charging customers twice")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == resume


def test_a_turns_work_is_folded_under_its_conclusion(tidepool, page):
    page.goto("/session?id=tidepool-0")
    turn = page.locator(".turn").last
    expect(turn.get_by_text("The call now happens after the commit")).to_be_visible()
    steps = [
        turn.get_by_text("pytest tests/test_billing.py").first,
        turn.locator(".error"),
        turn.get_by_text("billing.py", exact=True),
    ]
    for part in (*steps, turn.get_by_text("The fake gateway takes no key yet")):
        expect(part).to_be_hidden()
    expect(turn.locator("summary").first).to_have_text("3 commands, 2 files edited, 1 commit 1 failed")
    turn.locator("summary").first.click()
    for part in steps:
        expect(part).to_be_visible()
    expect(turn.locator(".error")).to_contain_text("unexpected keyword argument 'key'")


def test_a_files_history_is_its_projects_wherever_the_viewer_was_started(tidepool, book, page, tmp_path):
    page.goto("/session?id=tidepool-5")
    page.locator("aside").get_by_role("link", name="relay.py").click()
    expect(page.locator("ol .card")).to_contain_text(["Its edits wrote lines 6-7"])
    page.get_by_role("link", name="Double the wait").click()
    expect(page.locator(".chosen")).to_contain_text("The wait now doubles")

    other = tmp_path / "other"
    other.mkdir()
    (other / "relay.py").write_text("def unrelated_function_name():\n")
    with chdir(other):
        work(book, ["Start another relay", edit("relay.py", "def unrelated_function_name():"), "Started."], session="b")
    page.goto("/session?id=b")
    page.locator("aside").get_by_role("link", name="relay.py").click()
    expect(page.locator("ol .card")).to_contain_text(["Its edits wrote line 1"])
    page.goto("/files?path=absent.py")
    expect(page.locator(".empty")).to_contain_text("No recorded turn wrote this.")
    page.goto("/files?path=relay.py:8")
    expect(page.locator("h1")).to_have_text("History of relay.py:8")
    expect(page.locator(".notice")).to_have_text(re.compile(r"No recorded edit wrote line 8\. Git traces .+relay”\.$"))


@pytest.mark.parametrize("where", ["prompt", "conclusion", "narration", "error", "note"])
def test_a_hit_in_a_long_text_opens_at_the_marked_words(book, page, where):
    long = f"A heron flew by.\n\n{FILLER}The heron ate the zebrafish.\n\n{FILLER}"
    failure = run("make", "error: the heron ate the zebrafish" if where == "error" else "error: no", 1)
    texts = {"prompt": "Go on", "narration": "Looking.", "conclusion": FILLER} | {where: long}
    work(book, [texts["prompt"], texts["narration"], failure, texts["conclusion"]])
    if where == "note":
        (book.personas.path("default") / "memory/birds.md").write_text(long)
    search(page, "heron zebrafish")
    page.locator("#result a.text", has_text="zebrafish").first.click()
    expect(page.locator("#match")).to_be_in_viewport()
    expect(page.locator("mark", has_text="zebrafish")).to_be_in_viewport()


def test_evidence_opens_at_the_quotation_which_stays_out_of_the_address(book, page):
    converse(book, f"{FILLER[:3000]}We use NATS for the queue.\n\n{FILLER[:3000]}")
    distill(book, {"quote": "We use NATS for the queue"})
    page.goto(f"/item?id={book.search(type='decision').hits[0].id}")
    page.get_by_role("link", name="Paragraph").click()
    expect(page.locator(".chosen mark", has_text="NATS")).to_be_in_viewport()
    assert "NATS" not in page.url


def test_filters_fold_away_on_a_phone(page):
    expect(page.get_by_label("Type")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_label("Type")).to_be_hidden()
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Type").select_option("task")
    expect(page).to_have_url("/?type=task")
    page.reload()
    expect(page.get_by_label("Type")).to_be_visible()


def test_a_timeline_has_text_for_ids_lists_each_entry_once_and_marks_a_closed_task(book, page):
    book.correct(book.remember("Ship on Tuesdays", subject="releases").id, "Ship on Fridays")
    book.done(book.remember("Write the changelog", type="task", subject="releases").id)
    book.review(book.reflect(subject="releases").id, "accept")
    page.goto("/subject?name=releases")
    rows = page.locator(".timeline li")
    expect(rows).to_contain_text(["Made active", "Write the changelog", "Replaces Ship on Tuesdays", "replaced"])
    expect(rows).to_have_count(4)
    expect(rows.locator(".tag.digest")).to_have_count(1)
    expect(rows.nth(1).locator(".tag")).to_have_text(["task", "closed"])
    assert not CITED.search(page.locator(".timeline").inner_text())


def test_an_error_page_keeps_the_view_and_names_no_command(book, page, cli):
    cli("persona", "create", "other")
    view = "persona=other&domain=personal"
    for address in ("/item?id=nothing", "/session?id=nothing", "/subject?name=nothing", "/erasure?id=nothing"):
        page.goto(f"{address}&{view}")
        expect(page.get_by_role("alert")).not_to_contain_text(re.compile("lorebook |--|session:"))
        press(page, "Back to the search")
        expect(page).to_have_url(f"/?{view}")
    page.goto("/sessions?persona=other&domain=nonsense")
    press(page, "Back to the search")
    expect(page).to_have_url("/?persona=other")

    entry = book.remember("Herons nest here")
    page.goto(f"/item?id={entry.id}&domain=personal")
    press(page, "Look in every domain")
    expect(page.locator("h1")).to_have_text("Herons nest here")
