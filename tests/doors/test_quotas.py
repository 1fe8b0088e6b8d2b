"""A tenant's quota, over either store."""

import pytest

from lorebook import Lorebook
from lorebook.base.ids import new_id
from lorebook.replication.sync import exchange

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


@pytest.mark.parametrize("domains", [(), ("personal",)])
def test_what_is_forgotten_or_erased_does_not_wait_behind_a_batch_that_does_not_fit(monkeypatch, site, domains):
    monkeypatch.setattr(exchange, "BATCH", 1)
    agent = site.caller("personal")
    with Lorebook.open(domain="personal") as book:
        book.add_server("up", site.url, token=site.caller(access="owner").token, domains=domains)
        kiln, heron = book.remember("The kiln is blue"), book.remember("The heron stands still")
        (large,) = book.add_messages("chat", [{"role": "user", "text": "Glaze and clay. " * 4000}]).ids
        assert book.sync()[0].failures == []
        site.service.set_quota("ada", 50_000)
        book.remember("Releases ship on Tuesdays")
        book.erase(kiln.id)
        book.forget(heron.id)
        assert "quota" in book.sync()[0].failures[0]
        assert agent.found("kiln heron releases") == []
        book.erase(large)
        assert book.sync()[0].failures == []
    assert agent.found("kiln heron releases glaze") == ["Releases ship on Tuesdays"]


def test_text_in_a_removal_counts_towards_the_quota(site):
    owner = site.caller(access="owner")
    site.service.set_quota("ada", 1000)
    event = [1, new_id(), "item.forgotten", 1, new_id(), [new_id()], {"text": "Glaze and clay. " * 100}, []]
    assert "quota" in owner("sync/events", 403, events=[event])["message"]
    assert owner.read("sync/head")["head"] == 0


def test_a_quota_holds_on_every_replica(cluster, database, serve):
    one, other = serve(database), serve(database)
    there = other.again((here := one.caller(access="owner")).token)
    there.say("The heron stays")
    one.service.set_quota("ada", 50_000)
    there.say("There is still room")
    (large,) = here.say("Glaze and clay. " * 4000)
    for replica in (here, there):
        assert "quota" in replica("remember", 403, text="One more")["message"]
    here("erase", id=large)
    assert there("remember", text="One more")["created"]


def test_a_tenant_whose_log_is_damaged_can_be_listed_and_deleted(cli, home, serve):
    for name in ("ada", "bob"):
        cli("token", "create", "agent", "--tenant", name)
    (log := home / "tenants/bob/log.db").parent.mkdir(parents=True)
    log.write_text("No database at all. " * 1000, encoding="utf-8")
    cli("tenant", "quota", "ada", "5")
    assert cli("tenant", "list").stdout.splitlines() == [
        "ada: 1 token; never used; 0.00 MB of 5.00 MB",
        "bob: 1 token; never used; its log cannot be read",
    ]
    cli("tenant", "delete", "bob", "--yes")
    assert not log.exists()
