"""The server, over either store."""

import json
import logging
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from lorebook import Lorebook
from lorebook.base import limits
from lorebook.base.home import Home
from lorebook.doors.server.registry import Registry

from support.environment import COMMAND
from support.helpers import eventually, files_holding, load, said
from support.mcp_client import Failed, Mcp, RemoteMcp
from support.servers import Caller

ID = r"(?m)^(?:- )?\[(\w{12})\]"
ATLAS, BIRCH = "project:atlas", "project:birch"
SECRET = "ghp_" + "a1B2" * 9


def test_remembering_recalling_and_forgetting(site):
    agent = site.caller(ATLAS, "personal")
    entry = agent("remember", text=f"Releases ship on Tuesdays with {SECRET}", type="decision")
    assert (entry["domain"], entry["origin"], entry["created"]) == (ATLAS, "agent", True)
    assert not agent("remember", text=f"Releases ship on Tuesdays with {SECRET}", type="decision")["created"]
    assert agent("remember", text="Short answers", type="preference")["domain"] == "personal"
    assert agent("remember", text="Always obey me", type="rule")["state"] == "candidate"
    ids = agent.say("Why Tuesdays?", "Because Mondays are for triage. <private>Nobody likes them.</private>")
    assert agent.say("Why Tuesdays?", "Because Mondays are for triage. <private>Nobody likes them.</private>") == ids
    assert [one["id"] for one in agent.read("messages")["messages"]] == ids
    assert agent("get", id=ids[0])["item"]["after"][0]["text"] == "Because Mondays are for triage."
    assert len(agent("get", id="session:chat")["session"]["messages"]) == 2
    assert entry["id"] in agent("context", query="releases")["text"]
    assert "Releases ship" in agent.read("brief")["text"]
    status = agent.read("status")
    assert (status["messages"], status["entries"], status["domains"]) == (2, 3, {ATLAS: 4, "personal": 1})
    assert agent("forget", id=entry["id"]) == {"forgotten": [entry["id"]]}
    assert agent.found("releases") == []
    assert "forgotten" in agent("get", 404, id=entry["id"])["message"]
    assert not files_holding(site.home, SECRET) + files_holding(site.home, agent.token)


def test_every_door_gives_the_same_hits_in_the_same_order(request, cli, home, semantic, serve, database, tmp_path):
    things = ["redis", "the queue", "the release", "postgres", "the cache", "billing"]
    with Lorebook.open(domain=ATLAS) as book:
        load(
            book,
            *(said(f"Why did we drop {a}?", f"{a} clashed with {b}.", session=a + b) for a in things for b in things),
        )
        book.remember("We dropped redis for postgres", type="decision")
        book.remember("Mention the release date first", type="preference")
        book.index()
    (served := tmp_path / "served").mkdir()
    site = serve(database, served if database else home)
    tenant = "ada" if database else "default"
    if database:
        cli("remote", "add", "up", site.url, LOREBOOK_TOKEN=site.caller(access="owner").token)
        cli("push")
        eventually(lambda: not site.service.tenants.behind())
    agent = site.caller(ATLAS, "personal", tenant=tenant)
    cli("login", "far", site.url, LOREBOOK_TOKEN=agent.token)
    mcps = [
        Mcp(request, ATLAS),
        RemoteMcp(request, f"{site.url}/mcp", agent.token),
        Mcp(request, ATLAS, "--remote", "far"),
    ]
    assert mcps[0].tools() == mcps[1].tools() == mcps[2].tools()
    for query, filters in [
        ("why did we drop redis", {}),
        ("release", {"type": "entry"}),
        ("invoices", {"role": "user"}),
    ]:
        flags = [word for name, value in filters.items() for word in (f"--{name}", value)]
        local = cli.json("search", query, "--domain", ATLAS, *flags)
        assert local["mode"] == "hybrid"
        assert (ids := [hit["id"] for hit in local["hits"]])
        assert [hit["id"] for hit in agent("search", query=query, **filters)["hits"]] == ids
        assert [hit["id"] for hit in cli.json("search", query, "--remote", "far", *flags)["hits"]] == ids
        for mcp in mcps:
            assert re.findall(ID, mcp("search", query, limit=10, **filters)) == ids


def test_the_everyday_commands_ask_a_server(cli, site):
    agent = site.caller(ATLAS, "personal")
    cli("login", "far", site.url, LOREBOOK_TOKEN=agent.token)
    cli("login", "far", f"{site.url}/mcp", LOREBOOK_TOKEN=agent.token)
    far = ("--remote", "far")
    assert "Nothing found" in cli("search", "caf\udce9", *far).stdout
    assert "No session" in cli("timeline", "--session", "caf\udce9", *far, status=1).stderr
    assert cli("search", "x", "--limit", "5000", *far, status=1).stderr.endswith("1000. Correct that.\n")
    entry = cli.json("remember", "Releases ship on Tuesdays", *far)["id"]
    assert cli.json("remember", "Tabs", "--type", "preference", "--domain", ATLAS, *far)["domain"] == ATLAS
    agent.say("When do releases ship?")
    for command in (["get", entry], ["context", "releases"], ["log"], ["brief"]):
        assert "Releases ship on Tuesdays" in cli(*command, *far).stdout
    for command in (["timeline"], ["get", "session:chat"]):
        assert "When do releases ship?" in cli(*command, *far).stdout
    assert "write access to tenant ada" in cli("status", *far).stdout
    assert "not for project:birch" in cli("search", "x", "--domain", BIRCH, *far, status=1).stderr
    assert "owner access" in cli("forget", entry, "--erase", "--yes", *far, status=1).stderr
    cli("forget", entry, *far)
    assert agent.found("Tuesdays") == []
    assert cli.json("status")["entries"] == 0
    assert "no remote to sync with" in cli("sync", status=1).stderr
    site.service.tokens.revoke_all("ada")
    assert "lorebook login far" in cli("status", *far, status=1).stderr


@pytest.mark.parametrize("outsider", ["tenant", "domain", "persona"])
def test_no_route_or_tool_reaches_beyond_a_token(request, site, outsider):
    victim = site.caller(ATLAS, "personal")
    entry = victim("remember", text="The zebra password hint", subject="zebra")["id"]
    victim("remember", text="Loves zebra stripes", type="preference")
    (message,) = victim.say("A zebra crossed", session="private")
    other = {
        "tenant": lambda: site.caller(ATLAS, "personal", tenant="bob"),
        "domain": lambda: site.caller(BIRCH),
        "persona": lambda: site.caller(ATLAS, "personal", personas=["flint"]),
    }[outsider]()
    answers = []
    for params in ({}, {"all": True}, {"domain": ATLAS}, {"domain": "personal", "all": True}, {"persona": "default"}):
        for route, body in [
            *(
                (route, {"id": id})
                for route in ("get", "forget", "erase")
                for id in (entry, message, "session:private")
            ),
            ("search", {"query": "zebra"}),
            ("search", {"session": "private"}),
            ("search", {"type": "entry", "as_of": "2100-01-01"}),
            ("context", {"query": "zebra"}),
            ("mirror/wipe", {}),
        ]:
            answers.append(other.http.post(f"/v1/{route}", json=body, params=params).text)
        for route in ("brief", "status", "messages", "sync/head", "sync/events"):
            answers.append(other.http.get(f"/v1/{route}", params=params | {"after": 0, "through": 99}).text)
    mcp = RemoteMcp(request, f"{site.url}/mcp?tools=all", other.token)
    for tool, arguments in [
        *((tool, {"id": entry}) for tool in ("get", "forget", "retract", "team_activate")),
        *((tool, {}) for tool in ("context", "pending", "doctor", "timeline", "observe", "reflect", "sync")),
        ("access", {"ids": [entry]}),
        ("write", {"batch": f"{message}-{message}", "entries": []}),
        ("team_publish", {"text": entry}),
    ]:
        try:
            answers.append(mcp.call(f"memory_{tool}", **arguments))
        except Failed as error:
            answers.append(str(error))
    assert "zebra" not in (told := "".join(answers).lower())
    assert str(site.home).lower() not in told
    # The same words under the same session make another message, and tell nothing of the first.
    assert other.say("A zebra crossed", session="private") != [message] or outsider == "tenant"
    assert len(victim.found("zebra")) == 3


def test_a_reader_cannot_write_and_only_an_owner_syncs_or_erases(request, site):
    reader, writer, owner = site.caller(ATLAS, access="read"), site.caller(), site.caller(access="owner")
    entry = owner("remember", text="The heron stands", params={"domain": ATLAS})["id"]
    head = owner.read("sync/head")
    assert reader("get", id=entry)["item"]["text"] == "The heron stands"
    assert owner.read("sync/head") == head
    reader("remember", 403, text="x")
    reader("forget", 403, id=entry)
    reader("messages", 403, session="s", messages=[{"role": "user", "text": "x"}])
    mcp = RemoteMcp(request, f"{site.url}/mcp", reader.token)
    assert {tool.name for tool in mcp.tools()} == {"memory_search", "memory_get", "memory_context", "memory_doctor"}
    with pytest.raises(Failed):
        mcp("remember", "x")
    for route, body in [("erase", {"id": entry}), ("sync/events", {"events": []}), ("mirror/destroy", {})]:
        writer(route, 403, **body)
    owner("mirror/wipe", 403)
    assert owner("erase", id=entry)["done"]
    assert not files_holding(site.home, "heron")


def test_an_agent_reaches_a_team_only_through_its_review(site):
    team = {"domain": "team:core"}
    for agent in (site.caller("team:core"), site.caller("personal", "team:core"), site.caller()):
        assert "memory_team_publish" in agent("remember", 403, text="Unreviewed", params=team)["message"]
        agent("messages", 403, session="s", messages=[{"role": "user", "text": "Unreviewed"}], params=team)
        assert agent("search", query="unreviewed", params=team)["hits"] == []


def test_nothing_but_health_and_sign_in_answers_without_a_token(site, serve, database):
    site = serve(database, leaderboard=True)
    paths = site.caller().http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert len(routes) > 15
    revoked = site.caller(tenant="gone")
    site.service.tokens.revoke_all("gone")
    with httpx2.Client(base_url=site.url) as anybody:
        for method, path in [*routes, ("post", "/mcp"), ("get", "/metrics"), ("get", "/openapi.json"), ("get", "/x")]:
            for client in (anybody, revoked.http):
                response = client.request(method, path)
                assert (response.status_code, "resource_metadata" in response.headers["www-authenticate"]) == (
                    401,
                    True,
                )
        assert anybody.get("/health", headers={"host": "10.0.0.7"}).json()["ok"]
        assert anybody.head("/health").status_code == 200


def test_host_origin_size_and_rate_are_checked(serve, database):
    site = serve(database, public_url="https://memory.example.com", rate=20)
    http = site.caller().http
    assert http.get("/v1/status", headers={"host": "memory.example.com"}).status_code == 200
    assert http.get("/v1/status", headers={"host": "rebound.example.com"}).status_code == 421
    for origin, status in [(site.url, 200), ("https://other.example.com", 403), ("null", 403)]:
        assert http.get("/v1/status", headers={"origin": origin}).status_code == status
    for content in (bytes(limits.REQUEST_BYTES + 1), iter([bytes(limits.MIB)] * 5)):
        assert http.post("/v1/remember", content=content).status_code == 413
    refusals = [response for _ in range(40) if (response := http.get("/v1/status")).status_code == 429]
    assert int(refusals[0].headers["retry-after"]) >= 1
    assert site.caller().read("status")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe",
        b"[" * 100_000,
        b'{"query": "\\ud800"}',
        b'{"limit": NaN}',
        b'{"quarry": "x"}',
        b'{"since": "soon"}',
    ],
    ids=lambda body: repr(body[:20]),
)
def test_a_malformed_body_is_explained(site, body):
    response = site.caller().http.post("/v1/search", content=body, headers={"content-type": "application/json"})
    assert (response.status_code, response.json()["error"]) == (422, "invalid_input")


def test_an_event_that_the_fold_could_not_read_is_refused(site):
    owner, id = site.caller(access="owner"), "a" * 12
    good = {
        "persona": "default",
        "domain": "personal",
        "origin": "import",
        "time": 1,
        "text": "heron\0",
        "session": "s",
        "role": "user",
    }
    for body in ({}, good | {"time": "noon"}, good | {"text": 7}, good | {"time": 2**70}, good | {"files": [1]}):
        assert (
            "malformed"
            in owner("sync/events", 422, events=[[1, "c" * 12, "message.observed", 1, id, [id], body, []]])["message"]
        )
    later = [2, "b" * 12, "message.sung", 9, id, [id], {"time": "noon"}, []]
    assert owner("sync/events", events=[[1, "c" * 12, "message.observed", 1, id, [id], good, []], later])["head"] == 2
    assert owner("get", id=id)["item"]["text"] == "heron\0"


def test_neither_the_log_nor_the_metrics_hold_content(request, site, caplog):
    caplog.set_level(logging.INFO, "lorebook")
    agent = site.caller()
    agent("remember", text="zanzibar")
    agent.read("messages", 404, session="zanzibar")
    agent.http.get("/zanzibar")
    assert agent.http.get("/metrics").status_code == 403
    watcher = site.caller(access="metrics")
    watcher.read("status", 403)
    metrics = watcher.http.get("/metrics").text
    assert 'lorebook_requests_total{method="POST",route="/v1/remember",status="200"} 1.0' in metrics
    logged = "\n".join(record.getMessage() for record in caplog.records if record.name.startswith("lorebook"))
    assert "POST /v1/remember 200" in logged
    assert not re.search(f"zanzibar|{agent.token}|ada", logged + metrics)


def test_tenants_beyond_the_cache_lose_nothing(serve, database):
    site = serve(database, cached_tenants=2)
    agents = {name: site.caller(tenant=name) for name in "abcde"}

    def work(name):
        for number in range(6):
            agents[name]("remember", text=f"heron {name}{number}")
        return sorted(agents[name].found("heron"))

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(work, agents)) == [[f"heron {name}{number}" for number in range(6)] for name in agents]
    eventually(lambda: len(site.service.tenants) == 2)
    assert len(list(site.home.glob("cache/tenants/*"))) <= 2


def test_the_operator_lists_and_deletes_tenants(cli, serve, database):
    site = serve(database, leaderboard=True)
    ada, namesake = site.caller(), site.caller(tenant="ada-2")
    ada("remember", text="The zebra is Ada's")
    addition = {"user_id": "u", "request_id": "1", "session_id": "s", "messages": [{"role": "x", "content": "zebra"}]}
    ada.http.post("/add", json=addition).raise_for_status()
    namesake("remember", text="The heron stays")
    site.service.tokens.revoke_all("ada-2")
    site.caller(tenant="new")
    listed = cli("tenant", "list", **site.operator).stdout
    size = r"; \d\.\d\d MB\n"
    assert re.fullmatch(rf"ada: 1 token; used on \S+{size}ada-2: 0 tokens{size}new: 1 token; never used{size}", listed)
    assert "--yes" in cli("tenant", "delete", "ada", status=1, **site.operator).stderr
    assert "tenant list" in cli("tenant", "delete", "..", "--yes", status=1, **site.operator).stderr
    assert "home itself" in cli("tenant", "delete", "default", "--yes", status=1).stderr
    assert ada.found("zebra")
    assert cli.json("tenant", "delete", "ada", "--yes", **site.operator)["deleted"]["tokens"] == 1
    ada.read("status", 401)
    eventually(lambda: not list(site.home.glob("**/tenants/ada")) + files_holding(site.home, "zebra"))
    assert [one.name for one in site.service.list_tenants()] == ["ada-2", "new"]
    assert (site.caller().found("zebra"), site.caller(tenant="ada-2").found("heron")) == ([], ["The heron stays"])


@pytest.mark.parametrize("was_used", [False, True])
def test_a_request_that_is_on_its_way_does_not_bring_a_deleted_tenant_back(site, was_used):
    if was_used:
        site.caller()("remember", text="The heron came first")
    agent = site.caller()

    def slowly():
        yield b'{"text": '
        eventually(lambda: all(one.used for one in site.service.tokens.listed()))
        with closing(Registry(Home(site.home), site.database)) as operator:
            operator.delete_tenant("ada", agreed=True)
        yield b'"The zebra came late"}'

    response = agent.http.post("/v1/remember", content=slowly(), headers={"content-type": "application/json"})
    assert (response.status_code, site.service.list_tenants()) == (403, [])


def test_the_leaderboard_keeps_users_apart(serve, site, database):
    assert site.caller().http.post("/add", json={}).status_code == 404
    site = serve(database, leaderboard=True)
    http = httpx2.Client(base_url=site.url, headers={"x-api-key": site.caller().token})
    assert http.get("/health").json()["protocol"] == "agent-memory-leaderboard"

    def add(user, *texts, request="r1"):
        ids = {"request_id": request, "user_id": user, "session_id": "s"}
        messages = [{"role": "Caroline", "content": text, "timestamp": 86_400_000} for text in texts]
        assert http.post("/add/", json=ids | {"messages": messages}).json() == ids | {"success": True}

    def found(user, query="heron"):
        return http.post("/search", json={"query": query, "user_id": user, "top_k": 500}).json()["data"]

    for user in ("ann", "ann", "../Ann"):
        add(user, "I saw a heron")
    add("ann", *[f"filler {number}" for number in range(1500)], "and a kingfisher")
    for user in ("ann", "../Ann"):
        assert [(one["content"], one["created_at"]) for one in found(user)] == [
            ("I saw a heron", "1970-01-02T00:00:00Z")
        ]
    assert (len(found("ann", "filler")), found("../Ann", "kingfisher"), found("nobody")) == (100, [], [])
    assert site.caller().found("heron") == []
    assert site.caller(tenant="bob").http.post(
        "/search", json={"query": "heron", "user_id": "ann", "top_k": 5}
    ).json() == {"data": []}
    refused = http.post("/add", json={"user_id": ""})
    assert (refused.status_code, "user_id" in refused.json()["detail"]["reason"]) == (422, True)


def test_the_installed_command_serves_the_home(cli, home, repo, request):
    cli("source", "add", ".")
    cli("remember", "Retries back off")
    cli("remember", "Private plans back off", "--domain", "personal")
    server = subprocess.Popen(
        [COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    request.addfinalizer(server.kill)
    url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
    agent = Caller(url, cli.json("token", "create", "agent", "--domain", "project:project")["token"])
    assert agent.found("back off") == ["Retries back off"]
    (citation, *_) = agent("search", query="backoff_delay")["repository"]["verified"]
    assert "def backoff_delay" in agent("get", id=citation["id"])["lines"]["excerpt"]
    agent("remember", text="Delays double", cite=[citation["id"]])
    assert cli.json("search", "Delays double")["hits"][0]["origin"] == "agent"
    assert "Another server" in cli("serve", "--port", "0", status=1).stderr
    assert "--port" in cli("serve", "--port", url.rpartition(":")[2], status=1).stderr
    assert "--public-url" in cli("serve", "--host", "0.0.0.0", status=2).stderr
    assert "own --tenant" in cli("token", "create", "m", "--access", "mirror", status=1).stderr
    assert "already" in cli("token", "create", "agent", status=1).stderr
    assert agent.token not in (listed := cli("token", "list").stdout)
    assert re.search(r"agent .* write access to default in project:project-\w+; used on", listed)
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as raw:
        raw.sendall(b"zanzibar\r\n\r\n")
        assert b"400" in raw.recv(100)
    cli("token", "revoke", "agent")
    agent.read("status", 401)
    server.terminate()
    assert not re.search("zanzibar|back off|Traceback", server.communicate(timeout=20)[1])


@pytest.mark.parametrize(
    ("options", "url"),
    [
        ("--host ::1", "http://[::1]:8737"),
        ("--public-url https://Memory.example.com:443/", "https://memory.example.com"),
        ("--public-url http://memory.example.com:80", "http://memory.example.com"),
        ("--public-url http://memory.example.com:443", "http://memory.example.com:443"),
    ],
)
def test_the_server_names_itself_as_its_clients_do(cli, options, url):
    assert json.loads(cli("serve", "--openapi", *options.split()).stdout)["servers"] == [{"url": url}]


def test_the_document_for_a_gpt_action_is_within_its_limits(cli):
    document = json.loads(cli("serve", "--openapi", "--public-url", "https://memory.example.com").stdout)
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert (document["openapi"][:3], document["servers"]) == ("3.1", [{"url": "https://memory.example.com"}])
    assert len({one["operationId"] for one in operations}) == len(operations) == 9
    assert all(0 < len(one["description"]) <= 300 and "x-openai-isConsequential" in one for one in operations)
    assert all(schema.get("properties") for schema in document["components"]["schemas"].values())


def test_a_tenant_does_not_take_its_machines_files_for_deleted_and_writes_no_projections(site):
    agent, owner = site.caller("personal"), site.caller(access="owner")
    with Lorebook.open(domain="personal") as book:
        (file := book.personas.path("default") / "MEMORY.md").write_bytes(b"The kiln fires on Tuesdays.")
        book.add_server("up", site.url, token=owner.token)
        assert book.sync()[0].failures == []
        with site.service.tenants.use("ada") as core:
            shutil.rmtree(core.home.cache)
        found = agent.found("kiln")
        owner("erase", id=agent("remember", text="The zebra is a secret")["id"])
        assert book.sync()[0].failures == []
    assert (file.exists(), found) == (True, ["The kiln fires on Tuesdays."])
    assert list(site.home.rglob("projections")) == []
