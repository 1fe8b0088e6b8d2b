"""The server as Claude.ai, ChatGPT and a GPT Action call it."""

import asyncio
import json

import httpx2
import pytest

from lorebook.base.errors import InvalidInput
from lorebook.doors import aliases
from lorebook.doors.http.app import action_document
from lorebook.doors.http.origins import checked_origin
from lorebook.doors.mcp import create_server

from support.mcp_client import RemoteMcp

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.mark.parametrize("origin", ["https://claude.ai", "https://chatgpt.com", "http://localhost:6274"])
def test_a_page_of_an_allowed_origin_can_sign_in_and_call(serve, origin):
    site = serve(public_url="https://memory.example.com", allowed_origins=("http://localhost:6274",))
    token = {"authorization": f"Bearer {site.caller().token}", "accept": "application/json, text/event-stream"}
    with httpx2.Client(base_url=site.url, headers={"origin": origin, "host": "memory.example.com"}) as page:

        def fetch(method, path, headers, body=None):
            """As a browser does: a preflight without the token, then the request, whose answer must name the page."""
            names = ",".join([*headers, "content-type", "mcp-protocol-version"])
            asking = {"access-control-request-method": method, "access-control-request-headers": names}
            allowed = page.options(path, headers=asking).raise_for_status().headers
            assert allowed["access-control-allow-headers"] == names
            response = page.request(method, path, headers=headers, json=body)
            assert allowed["access-control-allow-origin"] == response.headers["access-control-allow-origin"] == origin
            return response

        challenge = fetch("POST", "/mcp", {}, LIST)
        assert challenge.status_code == 401
        assert "WWW-Authenticate" in challenge.headers["access-control-expose-headers"]
        assert fetch("GET", "/.well-known/oauth-protected-resource/mcp", {}).is_success
        register = fetch("GET", "/.well-known/oauth-authorization-server", {}).json()["registration_endpoint"]
        assert fetch("POST", httpx2.URL(register).path, {}, {"redirect_uris": [f"{origin}/back"]}).is_success
        assert fetch("POST", "/mcp", token, LIST).json()["result"]["tools"]
        assert page.get("/v1/status", headers=token | {"host": "other.example.com"}).status_code == 421
        refused = page.get("/v1/status", headers=token | {"origin": f"{origin}.example.com"})
        assert (refused.status_code, refused.headers.get("access-control-allow-origin")) == (403, None)


def test_origins_are_exact_and_a_private_server_allows_none(serve):
    assert checked_origin("HTTPS://App.example.com:443/") == "https://app.example.com"
    for wrong in ("*", "null", "claude.ai", "https://*.example.com", "https://claude.ai/chat"):
        with pytest.raises(InvalidInput):
            checked_origin(wrong)
    assert serve().caller().http.get("/v1/status", headers={"origin": "https://claude.ai"}).status_code == 403


def test_chatgpt_gets_search_and_fetch_and_other_hosts_do_not(request, site):
    agent, reader = site.caller("personal"), site.caller("personal", access="read")
    (id,) = agent.say(text := "The kiln fires on Tuesdays. " * 3000 + "The end.")
    site.caller("project:birch").say("The kiln is a secret.", session="other")
    assert not {"search", "fetch"} & {tool.name for tool in RemoteMcp(request, f"{site.url}/mcp", agent.token).tools()}
    mcp = RemoteMcp(request, f"{site.url}/mcp?tools=chatgpt", reader.token)
    tools = {tool.name: tool for tool in mcp.tools()}

    def call(name, **argument):
        assert list(tools[name].input_schema["properties"]) == list(argument)
        assert tools[name].output_schema
        result = mcp.portal.call(mcp.client.call_tool, name, argument)
        (content,) = result.content
        assert json.loads(content.text) == result.structured_content
        return result.structured_content

    (result,) = call("search", query="kiln")["results"]
    assert (set(result), result["id"]) == ({"id", "title", "url"}, id)
    parts = []
    while id:
        document = call("fetch", id=id)
        assert set(document) == {"id", "title", "text", "url", "metadata"}
        parts.append("\n".join(document["text"].split("\n")[1:-1]))
        id = document["metadata"].get("next_id")
    assert len(parts) == 3
    assert text in "".join(parts)
    assert mcp.portal.call(mcp.client.call_tool, "fetch", {"id": f"{result['id']}#from=999999"}).is_error


def test_tools_say_what_they_change():
    hints = {tool.name: tool.annotations for tool in asyncio.run(create_server(None, all_tools=True).list_tools())}
    destructive = {name.removeprefix("memory_") for name in hints if hints[name].destructive_hint}
    assert destructive == {"forget", "retract", "save", "write", "team_supersede", "team_activate", "team_feedback"}
    unsafe = {name.removeprefix("memory_") for name in hints if not hints[name].idempotent_hint}
    assert unsafe == {"access", "reflect", "team_publish", "team_supersede", "team_activate", "team_feedback"}


def test_other_tools_names_say_what_they_change_too():
    tools = asyncio.run(create_server(None, compat=list(aliases.TOOLS)).list_tools())
    hints = {tool.name: tool.annotations for tool in tools if not tool.name.startswith("memory_")}
    writers = {name: hint.destructive_hint for name, hint in hints.items() if not hint.read_only_hint}
    assert writers == {
        "relic_archive_pending": False,
        "relic_engram_create": False,
        "relic_memory_write": True,
        "crystal_remember": False,
        "crystal_forget": True,
    }


def test_a_gpt_action_reads_long_replies_in_pages(site):
    agent = site.caller("personal")
    agent.say(*(f"Turn {number}. " + "Glaze and clay. " * 120 for number in range(80)))
    (huge,) = agent.say('"😀\\' * 50_000, session="huge")
    paths = action_document(site.url)["paths"]

    def act(method, path, page, body=None, **params):
        assert [field["name"] for field in paths[path][method]["parameters"] if field["required"]] == ["page"]
        response = agent.http.request(method, path, params=params | {"page": page}, json=body)
        assert len(response.text.encode("utf-16-le")) // 2 < 100_000
        return response.json()

    for method, path, body, params in [
        ("post", "/v1/get", {"id": "session:chat"}, {}),
        ("post", "/v1/get", {"id": huge}, {}),
        ("get", "/v1/messages", None, {"limit": 0}),
    ]:
        pages = [act(method, path, 1, body, **params)]
        while following := pages[-1]["next_page"]:
            pages.append(act(method, path, following, body, **params))
        assert (
            "".join(page["part"] for page in pages) == agent.http.request(method, path, params=params, json=body).text
        )
    assert act("get", "/v1/status", 1) == agent.read("status")
    assert "ends with page 1" in act("get", "/v1/status", 2)["message"]
    assert "nothing was done" in act("post", "/v1/forget", 2, {"id": huge})["message"]
    assert act("post", "/v1/forget", 0, {"id": huge})["error"] == "invalid_input"
    assert agent("get", id=huge)
