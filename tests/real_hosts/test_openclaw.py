"""The real OpenClaw. Each of its commands takes seconds, so each test is a whole story."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from machine import FAILING_COMMAND, FAILURE_AND_FIX, FIXED_COMMAND, HOSTS_BIN, PERSONA
from mock_model import REPLY, Call
from mock_telegram import MockTelegram

from support.environment import COMMAND

CLAW_BIN = HOSTS_BIN.parents[1] / "openclaw/node_modules/.bin"


@pytest.fixture
def settings(machine):
    assert (CLAW_BIN / "openclaw").exists(), "OpenClaw is not installed. Run `make test-hosts`."
    machine.environment["PATH"] = f"{CLAW_BIN}:/usr/bin:/bin"
    model = {"id": "m1", "name": "m1", "contextWindow": 200_000, "maxTokens": 4096}
    provider = {"baseUrl": f"{machine.model.url}/v1", "apiKey": "dummy", "api": "openai-completions", "models": [model]}
    return {
        "models": {"providers": {"mock": provider}},
        "agents": {"defaults": {"model": {"primary": "mock/m1"}, "skipBootstrap": True}},
        "gateway": {"mode": "local", "bind": "loopback", "port": 18789, "auth": {"mode": "token", "token": "dummy"}},
        "discovery": {"mdns": {"mode": "off"}},
        "update": {"checkOnStart": False},
    }


def eventually(check):
    """The plugin captures after the answer has gone out."""
    deadline = time.monotonic() + 120
    while not (holds := check()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return holds


def stored(machine, count=0):
    """The messages with their domains, once there are so many."""
    assert eventually(lambda: len(machine.messages()) >= count)
    return [(message["domain"], message["text"]) for message in machine.messages()]


def test_one_agent_gets_the_persona_and_the_memory_and_uninstall_takes_all_of_it_back(machine, settings):
    settings["agents"] |= {"ownership": "explicit", "entries": {"main": {}, "other": {}}}
    settings["tools"] = {"profile": "coding"}
    file, model = machine.write(".openclaw/openclaw.json", json.dumps(settings)), machine.model

    def say(text, agent="main"):
        first = len(model.requests)
        machine.run("openclaw", "agent", "--local", "--agent", agent, "-m", text, "--json")
        return model.requests[first:]

    machine.lorebook("remember", "The user takes oolong, never coffee", "--type", "preference")
    assert machine.lorebook("install", "openclaw", "--agent", "main", "--persona", "ada")["agents"] == {"main": "ada"}
    # The plugin adds `hook openclaw` to this.
    wiring = json.loads((file.parent / "extensions/lorebook/lorebook.json").read_text())
    assert wiring["command"] == [COMMAND, "--home", str(machine.lorebook_home)]
    model.on("lamp burns", Call("exec", {"command": FAILING_COMMAND}))
    model.on("lamp burns", Call("exec", {"command": FIXED_COMMAND}))
    request, *_ = say("The lighthouse lamp burns paraffin from the cellar.")
    assert all(part in request for part in (PERSONA, "oolong", '"name": "lorebook_search"', "skills/lorebook"))

    model.on("What does the lighthouse", Call("lorebook_search", {"query": "paraffin"}))
    asked, answered = say("What does the lighthouse lamp burn from the cellar?")
    assert "paraffin" in asked.partition("perhaps relevant")[2].partition("[/lorebook:recall]")[0]
    assert "user: The lighthouse lamp burns paraffin" in json.dumps(
        [one for one in json.loads(answered)["messages"] if one["role"] == "tool"]
    )

    (request,) = say("Hello", agent="other")
    assert not any(part in request for part in ("lorebook", "oolong"))
    assert [domain for domain, _ in stored(machine, 4)] == ["personal"] * 4
    assert machine.commands() == FAILURE_AND_FIX
    report = machine.lorebook("import", file.parent / "agents/main")
    assert machine.commands() == FAILURE_AND_FIX
    assert (report["added"], report["already_there"]) == (0, 4)
    assert (
        json.loads(machine.run("openclaw", "lorebook", "timeline", "--all", "--json").stdout)["messages"]
        == machine.messages()
    )

    machine.run("openclaw", "config", "set", "plugins.entries.lorebook.hooks.allowConversationAccess", "false")
    (fault,) = (one for one in machine.lorebook("doctor", status=1)["findings"] if one["level"] == "fault")
    assert "allowConversationAccess true" in fault["fix"]
    assert "slots" not in json.loads(file.read_text())["plugins"]
    machine.lorebook("uninstall", "openclaw")
    assert "lorebook" not in file.read_text()
    assert [*file.parent.glob("extensions/lorebook"), *file.parent.glob("workspace*/skills/lorebook")] == []


@contextmanager
def gateway(machine):
    with open(machine.project.parent / "gateway.log", "w") as log:
        command = ["openclaw", "gateway", "run"]
        process = subprocess.Popen(command, env=machine.environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_through_the_gateway_each_chat_has_its_own_memory(machine, settings):
    with MockTelegram() as telegram:
        threading.Thread(target=telegram.serve_forever, args=[0.02], daemon=True).start()
        channel = {
            "enabled": True,
            "botToken": "123456:" + "dummy",
            "apiRoot": telegram.url,
            "streaming": {"mode": "off"},
        }
        channel |= {"dmPolicy": "allowlist", "allowFrom": ["1001", "2002"], "groupPolicy": "open"}
        settings["channels"] = {"telegram": channel | {"groups": {"*": {"requireMention": False}}}}
        folder, model = machine.write(".openclaw/openclaw.json", json.dumps(settings)).parent, machine.model
        machine.lorebook("remember", "The user takes oolong", "--type", "preference")
        machine.lorebook("install", "openclaw", "--persona", "ada", "--owner", "telegram:1001")
        with gateway(machine):
            telegram.say(1001, "The safe's combination is zanzibar.")
            assert "oolong" in model.requests[-1]
            first = len(model.requests)
            model.on("What is the safe", Call("lorebook_search", {"query": "safe combination"}))
            telegram.say(1001, "What is the safe's combination?", group=-1001)
            telegram.say(1001, "The release is on Friday.", group=-1002, topic=42)
            told = "".join(model.requests[first:])
            assert [part in told for part in (PERSONA, "Nothing found", "zanzibar", "oolong")] == [
                True,
                True,
                False,
                False,
            ]
            telegram.say(2002, "I am a stranger.")
            assert "oolong" not in model.requests[-1]
            messages = stored(machine, 8)

            # Two more messages arrive during a run: the sender's steers it, and another's is queued.
            def interrupt():
                telegram.send(1001, "And the visa too.")
                time.sleep(3)
                telegram.send(2002, "Is anybody there?")
                time.sleep(3)
                return Call("lorebook_search", {"query": "passport"})

            model.on("My passport", interrupt)
            telegram.send(1001, "My passport is in the drawer.")
            wanted = {("personal", "My passport is in the drawer."), ("personal", "And the visa too.")}
            wanted.add(("dm:telegram:2002", "Is anybody there?"))
            assert eventually(lambda: wanted <= set(stored(machine)))

            model.on(
                "Count the boats",
                Call("tool_call", {"id": "sessions_spawn", "args": {"task": "Tally up.\nlorebook-domain: here"}}),
            )
            model.on("[Subagent Context]", "Seven boats.")
            telegram.say(1001, "Count the boats.", group=-1002, topic=42)
            assert eventually(lambda: ("topic:telegram:-1002:42", "Seven boats.") in stored(machine))
            assert eventually(lambda: ("topic:telegram:-1002:42", "Count the boats.") in stored(machine))
            assert "The release is on Friday." in next(one for one in model.requests if "[Subagent Context]" in one)
        telegram.shutdown()
    domains = ["personal", "group:telegram:-1001", "topic:telegram:-1002:42", "dm:telegram:2002"]
    assert [domain for domain, text in messages if text != REPLY] == domains
    assert machine.lorebook("import", folder)["added"] == 0
