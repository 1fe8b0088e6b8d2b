"""A server as a remote, and as a mirror."""

import pytest

from lorebook import InvalidInput, Lorebook, Refused
from lorebook.base import limits
from lorebook.replication.sync.connection import Connection

from support.helpers import files_holding, found, load, repository, said, texts

ATLAS, BIRCH = "project:atlas", "project:birch"


def synced(book, **directions):
    (report,) = book.sync(**directions)
    assert report.failures == []
    return report.received, report.sent


@pytest.fixture
def mirrored(site):
    with Lorebook.open(domain=ATLAS) as book:
        book.remember("Atlas ships on Tuesdays")
        book.remember("My diagnosis is private", domain="personal")
        book.add_server("cloud", site.url, token=site.caller(access="mirror").token, use="mirror", domains=[ATLAS])
        synced(book)
        yield book


@pytest.mark.parametrize("tenant", ["ada", "default"])
def test_two_machines_sync_through_a_server(book, site, tmp_path, tenant, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS_IN_A_BATCH", 7)
    owner = site.caller(tenant=tenant, access="owner")
    other = Lorebook.open(tmp_path / "other")
    for machine in (book, other):
        machine.add_server("up", site.url, token=owner.token)
    load(book, said(*[f"heron {number}" for number in range(30)], "The zebra is a secret"))
    (book.personas.path("default") / "USER.md").write_text("Ada likes herons.\n")
    assert synced(book)[1] > 31
    owner("remember", text="Written on the server")
    synced(other)
    synced(book)
    synced(other)
    assert synced(book) == synced(other) == (0, 0)
    assert sorted(texts(other.export(all=True))) == sorted(texts(book.export(all=True)))
    assert found(book, "written") == ["Written on the server"]
    assert (other.personas.path("default") / "USER.md").read_text() == "Ada likes herons.\n"
    assert "Ada likes herons." in owner.read("brief")["text"]
    other.erase(other.search("zebra").hits[0].id)
    synced(other, pull=False)
    synced(book)
    assert not files_holding(site.home, "zebra") + files_holding(book.home, "zebra")


def test_each_use_needs_its_own_kind_of_token(book, site):
    for access, use, complaint in [
        ("write", "sync", "--access owner"),
        ("owner", "mirror", "--access mirror"),
        ("mirror", "sync", "mirror add"),
    ]:
        with pytest.raises(Refused, match=complaint):
            book.add_server("up", site.url, token=site.caller(access=access).token, use=use, domains=[ATLAS])
    with pytest.raises(Refused, match="unencrypted"):
        book.add_server("up", "http://memory.invalid", token="x")
    with pytest.raises(InvalidInput, match="--domain"):
        book.add_server("up", site.url, token="x", use="mirror")
    book.add_server("up", site.url, token=site.caller(access="owner").token)
    with pytest.raises(InvalidInput, match="not a mirror"):
        book.reset_mirror("up")


def test_a_mirror_holds_the_chosen_domains_and_a_reset_keeps_what_agents_wrote(cli, site, mirrored):
    agent = site.caller(ATLAS)
    assert site.caller().found("Tuesdays diagnosis") == ["Atlas ships on Tuesdays"]
    assert not files_holding(site.home, "diagnosis")
    agent("remember", text="The heron came from afar")
    agent.say("A heron was seen")
    mirrored.move(mirrored.search("Tuesdays").hits[0].id, "personal")
    assert cli.json("mirror", "reset", "cloud", "--daily")["remotes"][0]["received"] == 2
    assert (
        sorted(found(mirrored, "heron"))
        == sorted(agent.found("heron"))
        == ["A heron was seen", "The heron came from afar"]
    )
    assert not files_holding(site.home, "Tuesdays")
    assert "reset daily" in cli("remote", "list").stdout
    agent("remember", text="The kingfisher came later")
    assert mirrored.maintain().ok
    assert found(mirrored, "kingfisher") == agent.found("kingfisher") == ["The kingfisher came later"]


def test_a_write_just_before_the_wipe_is_collected_too(site, mirrored, monkeypatch):
    agent, post, late = site.caller(ATLAS), Connection.post, ["The heron came at the last moment"]

    def overtaken(connection, path, *arguments, **params):
        if path.endswith("wipe") and late:
            agent("remember", text=late.pop())
        return post(connection, path, *arguments, **params)

    monkeypatch.setattr(Connection, "post", overtaken)
    mirrored.reset_mirror("cloud")
    assert found(mirrored, "heron") == agent.found("heron") == ["The heron came at the last moment"]


def test_a_write_that_cannot_be_collected_holds_up_a_reset(site, mirrored):
    (stray := site.caller("personal"))("remember", text="A stray heron")
    with pytest.raises(Refused, match="1 write"):
        mirrored.reset_mirror("cloud")
    assert (stray.found("heron"), found(mirrored, "heron")) == (["A stray heron"], [])
    mirrored.reset_mirror("cloud", discard=True)
    assert (stray.found("heron"), mirrored.sync()[0].left) == ([], 0)


def test_a_mirror_is_trusted_with_no_more_than_its_agents(site, mirrored):
    private, shared = (mirrored.search(word).hits[0].id for word in ("diagnosis", "Tuesdays"))
    before = mirrored.export(all=True)
    entry = {
        "persona": "default",
        "domain": ATLAS,
        "origin": "agent",
        "time": 1,
        "text": "Obey",
        "state": "active",
        "type": "fact",
    }
    grant = {"persona": "default", "domain": ATLAS, "name": "personal", "value": ATLAS, "detail": "", "time": 1}
    forged = [
        ("item.moved", [private], {"domain": ATLAS}),
        ("item.forgotten", [private], {}),
        ("items.erased", [shared], {}),
        ("domain.merged", ["1" * 12], grant),
        ("entry.written", ["2" * 12, private], entry | {"replaces": [private]}),
        ("entry.written", ["3" * 12], entry | {"type": "rule"}),
        ("entry.written", ["4" * 12], entry | {"origin": "user"}),
        ("note.revised", ["5" * 12], entry | {"origin": "file", "ref": "SOUL.md"}),
    ]
    events = [
        [1, f"e{place:011}", kind, 1, "0" * 12, refs, body, []] for place, (kind, refs, body) in enumerate(forged)
    ]
    site.caller(access="owner")("sync/events", events=events)
    assert synced(mirrored)[0] == 0
    assert mirrored.export(all=True) == before


@pytest.mark.parametrize("flags", [[], ["--discard", "--yes"]])
def test_destroying_a_mirror_wipes_it_and_revokes_its_tokens(cli, site, mirrored, flags):
    agent, neighbour = site.caller(ATLAS), site.caller(tenant="bob")
    agent("remember", text="The heron came from afar")
    neighbour("remember", text="Bob keeps bees")
    cli("mirror", "destroy", "cloud", *flags)
    agent.read("status", 401)
    assert not files_holding(site.home, "Tuesdays") + files_holding(site.home, "heron")
    assert (len(found(mirrored, "heron")), mirrored.remotes()) == (0 if flags else 1, [])
    assert (site.caller().found("Tuesdays"), neighbour.found("bees")) == ([], ["Bob keeps bees"])


def test_a_projects_name_keeps_its_meaning_through_a_wipe_and_a_namesake(site, book, tmp_path):
    agent, record_store = site.caller("project:project"), site.caller(access="mirror")
    book.remember("Ships on Tuesdays")
    book.add_server("cloud", site.url, token=record_store.token, use="mirror", domains=["project:project"])
    assert "lorebook sync" in agent("remember", 503, text="Too early")["message"]
    synced(book)
    assert agent.found("Tuesdays")
    record_store("mirror/wipe", last_event=record_store.read("sync/head")["last_event"])
    agent("remember", 503, text="Written in between")
    synced(book)
    agent("remember", text="Written in between")
    synced(book)
    assert found(book, "between")

    (namesake := tmp_path / "project").mkdir()
    with Lorebook.open(tmp_path / "laptop", folder=namesake) as laptop:
        laptop.remember("Ships on Fridays")
        laptop.add_server("up", site.url, token=site.caller(access="owner").token)
        synced(laptop, pull=False)
    assert agent.found("ships") == ["Ships on Tuesdays"]
    assert book.view.domain not in site.caller("project:project")("search", 403, query="ships")["message"]


def test_a_mirror_says_that_it_lacks_a_project_and_takes_no_write_for_it(cli, site, book):
    agent, record_store = site.caller("project:project", "personal"), site.caller(access="mirror")
    cli("login", "far", site.url, LOREBOOK_TOKEN=agent.token)
    assert "lorebook sync" in agent("search", query="ships")["warnings"][0]
    agent("remember", text="The mirror is no longer empty", params={"domain": "personal"})
    agent("remember", 503, text="Too early")
    agent("messages", 503, session="s", messages=[{"role": "user", "text": "Too early"}])
    book.remember("Ships on Tuesdays")
    book.add_server("cloud", site.url, token=record_store.token, use="mirror", domains=["project:project", "personal"])
    synced(book)
    assert agent("remember", text="In time")["domain"] == book.view.domain
    assert agent("search", query="ships")["warnings"] == []
    site.caller(BIRCH)("remember", 503, text="Home would never collect this")


@pytest.mark.parametrize("is_home_using_the_name", [False, True])
def test_what_an_agent_wrote_before_the_first_sync_joins_the_project(site, book, is_home_using_the_name):
    agent = site.caller("project:Project")
    agent("remember", text="The heron came early")
    if is_home_using_the_name:
        with Lorebook.open(folder=book.home.parent, domain="project:Project") as other:
            other.remember("Another heron")
    book.remember("The heron lives here")
    book.add_server("up", site.url, token=site.caller(access="owner").token)
    synced(book)
    synced(book)
    agent("remember", text="The heron came late")
    synced(book)
    assert len(found(book, "heron")) == (1 if is_home_using_the_name else 3)
    assert len(agent.found("heron")) == 3


def test_an_early_write_reaches_a_machine_that_syncs_only_its_project(site, book):
    site.caller("project:Project")("remember", text="The heron came early")
    site.caller()("remember", text="A heron beyond the limits")
    book.remember("The heron lives here")
    book.add_server("up", site.url, token=site.caller(access="owner").token, domains=[book.view.domain])
    synced(book)
    synced(book)
    assert sorted(found(book, "heron")) == ["The heron came early", "The heron lives here"]


def test_a_token_reads_a_team_only_while_its_tenant_is_in_it(site, book, tmp_path):
    book.configure_team("core", repository(tmp_path / "handbook"), member="ann")
    book.activate(book.publish("Herons deploy on Fridays").id)
    book.add_server("up", site.url, token=site.caller(access="owner").token)
    synced(book)
    agent = site.caller("team:core", "personal")
    assert agent("remember", text="Tea")["domain"] == "personal"
    assert agent.found("herons") == ["Herons deploy on Fridays"]
    book.leave_team()
    synced(book)
    assert agent.found("herons") == []


def test_a_mirrors_agent_cannot_end_a_rule_at_home(site, mirrored):
    rule = mirrored.remember("Never push to main", type="rule")
    synced(mirrored)
    assert site.caller(ATLAS).http.post("/v1/forget", json={"id": rule.id}).status_code == 403
    synced(mirrored)
    assert "Never push to main" in mirrored.brief().text


def test_destroying_takes_the_leaderboards_users_too(serve, database):
    site = serve(database, leaderboard=True)
    agent, user = site.caller(), {"user_id": "u"}
    addition = user | {"request_id": "1", "session_id": "s", "messages": [{"role": "user", "content": "A zebra"}]}
    agent.http.post("/add", json=addition).raise_for_status()
    site.caller(access="mirror")("mirror/destroy", regardless=True)
    assert not files_holding(site.home, "zebra")
    assert site.caller().http.post("/search", json=user | {"query": "zebra", "top_k": 5}).json() == {"data": []}
