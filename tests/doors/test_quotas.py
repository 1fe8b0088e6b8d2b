"""A tenant's quota, over either store."""

import pytest

from support.mcp_client import Failed, RemoteMcp


def test_a_full_tenant_can_read_forget_and_erase_but_not_add(request, cli, site):
    agent, owner = site.caller("personal"), site.caller(access="owner")
    cli("tenant", "quota", "ada", "0.05", **site.operator)
    entry = agent("remember", text="Releases ship on Tuesdays")["id"]
    (large,) = agent.say("Glaze and clay. " * 4000)
    assert "quota of 0.05 MB" in agent("remember", 403, text="One more")["message"]
    agent("messages", 403, session="chat", messages=[{"role": "user", "text": "One more"}])
    with pytest.raises(Failed, match="quota"):
        RemoteMcp(request, f"{site.url}/mcp", agent.token)("remember", "One more")
    site.caller("personal", tenant="bob").say("Another tenant has room.")
    ada, bob = cli.json("tenant", "list", **site.operator)["tenants"]
    assert (ada["bytes"] // 10_000, ada["quota"], bob["quota"]) == (6, 50_000, None)
    assert agent.found("releases") == [agent("get", id=entry)["item"]["text"]]
    assert agent.found("one more") == []
    agent("forget", id=entry)
    owner("erase", id=large)
    assert agent("remember", text="One more")["created"]


def test_a_push_that_does_not_fit_waits_and_still_erases(cli, site):
    agent = site.caller("personal")
    cli("remote", "add", "up", site.url, LOREBOOK_TOKEN=site.caller(access="owner").token)
    old = cli.json("remember", "The kiln is blue", "--domain", "personal")["id"]
    cli("push")
    assert agent.found("kiln")
    site.service.set_quota("ada", 0)
    cli("remember", "Releases ship on Tuesdays", "--domain", "personal")
    cli("forget", old, "--erase", "--yes", "--domain", "personal")
    assert "quota" in cli("push", status=1).stderr
    assert agent.found("kiln") == agent.found("releases") == []
    cli("tenant", "quota", "ada", "none", **site.operator)
    cli("push")
    assert agent.found("releases") == ["Releases ship on Tuesdays"]
