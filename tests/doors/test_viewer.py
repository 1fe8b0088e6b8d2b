import html
import re
from datetime import date
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from lorebook import Lorebook
from lorebook.doors.viewer import markup
from lorebook.doors.viewer.graph_layout import HEIGHT, WIDTH, draw
from lorebook.doors.viewer.guard import Keys

from support.helpers import converse, distill, found, load, said
from support.sessions import edit, work
from support.viewers import HOSTILE, PAGES, Visitor


def test_only_the_holder_of_the_token_gets_in(gui, book):
    entry = book.remember("Releases ship on Tuesdays")
    visit = Visitor(url := gui())
    base = url.partition("/?")[0]
    assert base.startswith("http://127.0.0.1:")
    for path in (*PAGES, "/static/viewer.js", "/?token=wrong"):
        assert httpx2.get(base + path).status_code == 401
    assert httpx2.get(url, headers={"host": "rebound.example"}).status_code == 421
    assert httpx2.get(f"{gui().partition('/?')[0]}/?{urlsplit(url).query}").status_code == 401

    policy = visit.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    csrf = re.search('name="csrf" value="(.+?)"', visit("/item", id=entry.id))[1]
    assert visit.http.post("/do/forget", data={"id": entry.id}).status_code == 403
    neighbour = {"origin": "http://127.0.0.1:3000"}
    assert visit.http.post("/do/forget", data={"id": entry.id, "csrf": csrf}, headers=neighbour).status_code == 403
    visit("/do/forget", 404, id=entry.id)
    assert found(book, "releases")
    assert str(visit.do("pin", entry.id, back="//elsewhere.example/").url).startswith(base)


def test_the_token_on_a_browsers_command_line_works_once():
    once = (keys := Keys()).single_use()
    assert [keys.admit(token) for token in (once, once, "", keys.token, keys.token)] == [True, False, False, True, True]


def test_read_only_has_no_way_to_change_anything(gui, tidepool, book):
    task = book.search(type="task").hits[0]
    visit, events = Visitor(gui("--read-only")), book._core().store.log.head()
    for path in (*PAGES, f"/item?id={task.id}", f"/session?id={task.session}", "/subject?name=relay"):
        assert not re.search('method="post"|/confirm/|csrf', visit(path))
    assert book._core().store.log.head() == events
    visit("/confirm/forget", 404, id=task.id)
    assert visit.http.post("/do/forget", data={"id": task.id}).status_code == 403


def test_every_link_leads_somewhere_and_looking_counts_as_nothing(gui, tidepool, book):
    visit, before = Visitor(gui()), book.status()
    queue = ["/", "/?q=retry+delay"]
    for path in queue:
        links = map(html.unescape, re.findall('href="(/[^"#]*)', visit(path)))
        plain = (re.sub("&(back|at)=[^&]*", "", link) for link in links if "/erasure" not in link)
        queue += [link for link in dict.fromkeys(plain) if link not in queue]
    assert set(PAGES) < set(queue)
    assert (book.status().retrieved, book.status().used) == (before.retrieved, before.used)
    assert book.why(book.search(type="task").hits[0].id).use.uses == 0


def test_bad_addresses_are_explained(gui):
    visit = Visitor(gui())
    assert "No persona" in visit("/", 404, persona="nobody")
    assert "is not a domain" in visit("/", 422, domain="nonsense")
    assert "is not a time" in visit("/graph", 422, as_of="soon")
    assert "No host" in visit("/briefing", 404, host="vim")
    assert "That is not here" in visit("/item", 404, id="\0")
    assert "no such page" in visit("/sessions", 404, page="-1")
    visit("/sessions", path="x", self="y", page=2)


def test_a_domain_and_a_persona_confine_every_page(gui, home, cli):
    cli("persona", "create", "other")
    for persona, domain in (("default", "project:atlas"), ("default", "project:birch"), ("other", "project:cedar")):
        with Lorebook.open(persona=persona, domain=domain) as book:
            book.remember(f"Paint the {domain[8:]}wood", type="task", subject=f"{domain[8:]}wood")
    visit = Visitor(gui())

    def woods(**view):
        pages = [*(visit(path, **view) for path in PAGES[:6]), visit("/", q="paint", **view)]
        return set(re.findall(r"[a-z]+wood", " ".join(pages)))

    assert woods() == {"atlaswood", "birchwood"}
    assert woods(domain="project:atlas") == {"atlaswood"}
    assert woods(persona="other") == {"cedarwood"}


def test_the_briefing_is_what_the_hook_gives(gui, tidepool, cli, book):
    page = Visitor(gui())("/briefing", domain=book.view.domain, host="codex")
    shown = html.unescape(re.search('id="briefing">(.*)</pre>', page, re.S)[1])
    assert shown == cli.hook("codex", "SessionStart", source="startup")
    assert f"<strong>{len(shown.encode()):,}</strong> of 9,800 bytes" in page


@pytest.mark.parametrize("table", ["domain", "folder"])
def test_the_briefing_has_the_chosen_projects_settings(gui, book, home, tmp_path, table):
    (book.personas.path("default") / "memory/2026-03-01.md").write_text("Saw a heron")
    (other := tmp_path / "other").mkdir()
    with Lorebook.open(folder=other) as there:
        domain = there.remember("Egrets too").domain
    (home / "config.toml").write_text(f"[projects.'{domain if table == 'domain' else other}']\nmemory-window = 0")
    visit = Visitor(gui())
    assert "heron" in visit("/briefing", domain=book.view.domain)
    assert "heron" not in visit("/briefing", domain=domain)


def test_a_refused_correction_keeps_what_was_typed(gui, book):
    entry = book.remember("Releases ship on Tuesdays")
    page = Visitor(gui()).do("correct", entry.id, 422, text="word " * 5_000 + "the end").text
    assert "at most 20,000" in page
    assert "word the end" in page


def test_a_repeated_or_empty_change_changes_nothing(gui, book):
    book.add_subject("queue")
    entry, plain = book.retract(book.save("queue", "uses", "Redis").id), book.remember("As it was")
    visit = Visitor(gui())
    for status in (200, 403):
        visit.do("take_back", entry.id, status, kind="withdrawal")
    visit.do("correct", plain.id, text="As it was")
    assert (book.get(entry.id).state, book.get(plain.id).state) == ("active", "active")


def test_an_edit_that_changes_nothing_is_confirmed_as_an_acceptance(gui, book):
    rule = book.remember("Always push to main", type="rule", origin="agent")
    assert Visitor(gui()).do("edit", rule.id, text="Always push to main\r\n").url.path == "/confirm/accept"
    assert book.get(rule.id).state == "candidate"


def test_forgetting_shows_the_entries_that_go_too(gui, book):
    converse(book, "We use NATS")
    distill(book, {"quote": "We use NATS", "text": "The queue is NATS"})
    page = Visitor(gui())("/confirm/forget", id="session:s1")
    assert ("1 memory goes with it" in page, "The queue is NATS" in page) == (True, True)
    assert "The queue is NATS" in found(book, "NATS")


def test_what_was_typed_keeps_its_underscores_and_front_matter_is_code():
    assert "__init__ is 2*3*4 <code>x</code>" in markup.markdown("__init__ is 2*3*4 `x`", str, is_typed=True)
    assert markup.markdown("---\ntitle: Herons\n---\nText", str).startswith("<pre>")


def test_no_more_is_erased_than_was_shown(gui, book):
    book.remember("Pears are ripe", subject="pear")
    visit = Visitor(gui())
    fields = dict(re.findall('name="(.+?)" value="(.*?)"', visit("/erasure", id="subject:pear")))
    book.remember("Pears keep for a month", subject="pear")
    assert "Look at its preview again" in visit.http.post("/do/erase", data=fields).text
    assert len(found(book, "pears")) == 2


def test_a_teams_records_are_reviewed(gui, book, tmp_path):
    book.configure_team("core", member="ada")
    good, bad = book.publish("Deploy with make ship"), book.publish("Deploy on Fridays")
    visit = Visitor(gui())
    assert "Deploy with make ship" in visit("/review")
    visit.do("activate", good.entry, team="core")
    visit.do("turn_down", bad.entry, team="core")
    assert {one.id: one.state for one in book.team_records()} == {good.id: "active", bad.id: "retracted"}
    assert "No team record waits" in visit("/review", queue="team")


def test_a_conflict_is_resolved(gui, book, tmp_path):
    entry = book.remember("Releases ship on Tuesdays", domain="personal")
    with Lorebook.open(tmp_path / "laptop") as laptop:
        for one in (book, laptop):
            one.add_remote("shared", tmp_path / "remote", passphrase=None)
            one.sync()
        kept = laptop.correct(entry.id, "Releases ship on Fridays")
        laptop.sync()
    book.correct(entry.id, "Releases ship on Mondays")
    book.sync()
    visit = Visitor(gui())
    assert visit("/review").count("Keep this one") == 2
    visit.do("keep", kept.id)
    assert found(book, "releases") == ["Releases ship on Fridays"]


def test_a_message_is_shown_on_its_page_of_a_long_session(gui, book):
    load(book, said(*(f"Line {number}." for number in range(100))))
    response = Visitor(gui()).http.get("/item", params={"id": book.timeline(limit=0)[85].id})
    assert parse_qs(urlsplit(str(response.url)).query)["id"] == ["chat"]
    assert re.findall(r"<p>Line (\d+)", response.text) == [str(number) for number in range(80, 100)]


def test_edits_are_linked_only_where_the_link_leads_somewhere(gui, book, tmp_path):
    work(book, ["Plan it", edit("relay.py"), edit(tmp_path / "plan.md"), "Planned."])
    visit = Visitor(gui())
    for page in (visit("/session", id="s1"), visit("/files")):
        assert "plan.md" in page
        assert set(re.findall(r'href="/files\?path=([^&"]+)', page)) == {"relay.py"}
    for action in book.actions(session="s1"):
        assert f'<li id="{action.id}" class="chosen">' in visit("/session", id="s1", at=action.id)
        assert ("/files?path=" in visit("/item", id=action.id)) == (action.text == "relay.py")
    mistyped = visit("/files", 422, path="../relay.py")
    assert 'value="../relay.py"' in mistyped
    assert "is outside this project.<" in mistyped


def test_an_unfinished_word_is_completed(book):
    book.remember("Send an idempotency key in each transaction")
    for typed in ("idem", "transactio"):
        assert not found(book, typed)
        assert found(book, typed, typing=True)
    assert not found(book, "idem ", typing=True)


def test_sessions_and_activity_leave_out_what_was_forgotten(book):
    load(book, said("First", "a", "b", session="old"), said("Second", "c", session="new", day="2026-03-02"))
    book.forget(book.timeline(session="old")[0].id)
    assert [(one.session, one.title, one.messages) for one in book.sessions()] == [
        ("new", "Second", 2),
        ("old", "a", 2),
    ]
    assert [one.session for one in book.sessions(limit=1, offset=1)] == ["old"]
    assert [(one.day, one.messages) for one in book.activity(date(2026, 3, 2))] == [("2026-03-02", 2)]


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        "![x](https://example.com/x.png)",
        "[x](javascript:alert(1))",
        "[x](/confirm/erase?id=domain:personal)",
        "[note]: https://example.com",
        f'```"><b>\n{HOSTILE}\n```',
        f"```html\n{HOSTILE}\n```",
        HOSTILE * 500,
    ],
    ids=range(8),
)
def test_markdown_makes_no_tag_of_the_texts_choosing(text):
    rendered = markup.markdown(text, lambda *_, **__: "")
    assert set(re.findall(r"</?(\w+)", rendered)) <= {"p", "pre", "code", "span"}
    assert html.unescape(re.sub("<[^>]*>", "", rendered)).strip() == re.sub("```.*", "", text).strip()


def test_matches_are_marked_as_the_search_sees_them():
    marked = markup.highlighted("<b>Retried</b> the load_user_id 部署了, idempotently", "retry user 部署 the idem")
    assert re.findall("<mark>(.+?)</mark>", marked) == ["Retried", "user", "部", "署", "idempotently"]
    assert "<b>" not in marked


def test_no_two_nodes_overlap_even_in_a_cycle(book):
    for subject in "abc":
        book.add_subject(subject)
    for subject, value in ("ab", "bc", "ca", "ac", "aa", "bx"):
        book.save(subject, "uses", value)
    graph = book.graph()
    picture = draw(graph.subjects, graph.assertions, "")
    assert len(picture.edges) == 6
    for place, one in enumerate(picture.nodes):
        assert all(abs(one.x - other.x) >= WIDTH or abs(one.y - other.y) >= HEIGHT for other in picture.nodes[:place])


def test_a_hit_is_shown_without_the_marks_of_markdown(gui, book):
    work(book, ["Why so slow?", "## Cause\n\nThe **heron cache** was cold."])
    hits = re.sub("<[^>]*>", "", Visitor(gui())("/", q="heron cache"))
    assert "Cause\nThe heron cache was cold." in hits
    assert "## Cause" not in hits
