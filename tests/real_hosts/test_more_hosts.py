"""The real OpenCode in both versions, Copilot CLI, Qwen Code and Pi, each over the chat completions API."""

import json
from dataclasses import dataclass, field

import pytest
from drivers import DRIVERS
from machine import FAILING_COMMAND, FIX, FIXED_COMMAND, HOSTS_BIN, PERSONA
from mock_model import REPLY, Call

from support.helpers import eventually


@dataclass
class Host:
    """`{url}` in the settings and the environment stands for the mock model's address."""

    name: str
    packages: str
    command: list[str]
    shell: str
    search: str
    settings: dict[str, dict] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    def set_up(self, machine):
        self.machine, url = machine, f"{machine.model.url}/v1"
        for path, settings in self.settings.items():
            machine.write(path, json.dumps(settings).replace("{url}", url))
        machine.environment |= {name: value.format(url=url) for name, value in self.environment.items()}
        machine.environment["PATH"] += f":{HOSTS_BIN.parents[1] / self.packages}/node_modules/.bin"
        return self

    def ask(self, prompt, *options, launcher=()):
        """Run one turn, and return the model's requests that offer tools: the others ask for a title."""
        requests, before = self.machine.model.requests, len(self.machine.model.requests)
        is_piped = self.name == "opencode"  # It would store an argument with quotation marks.
        command = [*launcher, *self.command, *[prompt] * (not is_piped), *options]
        self.machine.run(*command, input=prompt * is_piped)
        return [request for request in requests[before:] if WITH_TOOLS in request]

    def run(self, command):
        return Call(
            self.shell, {"command": command, "description": "Check"} if self.name != "pi" else {"command": command}
        )


_PROVIDER = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{url}", "apiKey": "dummy"}}
_OPENCODE = {
    "settings": {
        ".config/opencode/opencode.json": {
            "$schema": "https://opencode.ai/config.json",
            "model": "mock/m",
            "provider": {"mock": _PROVIDER | {"models": {"m": {"limit": {"context": 200_000, "output": 8_000}}}}},
        }
    },
    "environment": {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "npm_config_offline": "true",
    },
}
_QWEN = {
    "security": {"auth": {"selectedType": "openai"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
}
_PI = {"baseUrl": "{url}", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]}
HOSTS = {
    "opencode-1": Host("opencode", "more", ["opencode", "run"], "bash", "lorebook_memory_search", **_OPENCODE),
    "opencode-2": Host(
        "opencode", "opencode2", ["opencode", "run", "--standalone"], "shell", "lorebook_memory_search", **_OPENCODE
    ),
    "copilot": Host(
        *("copilot", "more", ["copilot", "--allow-tool=shell", "-p"], "bash", "lorebook-memory_search"),
        environment={"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_MODEL": "mock"}
        | {"COPILOT_PROVIDER_BASE_URL": "{url}"},
    ),
    "qwen": Host(
        *("qwen", "more", ["qwen", "--yolo", "-p"], "run_shell_command", "mcp__lorebook__memory_search"),
        settings={".qwen/settings.json": _QWEN},
        environment={"OPENAI_BASE_URL": "{url}", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "m"},
    ),
    "pi": Host(
        *("pi", "more", ["pi", "-p"], "bash", "mcp__lorebook__memory_search"),
        settings={
            ".pi/agent/models.json": {"providers": {"mock": _PI}},
            ".pi/agent/settings.json": {"defaultProvider": "mock", "defaultModel": "m"},
        },
        environment={"PI_OFFLINE": "1"},
    ),
}
WITH_TOOLS = '"tools": [{'


def tell_claude_code(machine, model):
    claude = DRIVERS["claude"](machine)
    claude.install()
    failing, permission = claude.shell(FAILING_COMMAND)
    for answer in (failing, claude.shell(FIXED_COMMAND)[0], FIX):
        model.on("Check the total", answer)
    claude.ask("Check the total.", *permission)
    model.on("What burns", "The lighthouse lamp burns paraffin from the cellar.")
    claude.ask("What burns in the lighthouse lamp?")
    # The briefing has the latest sessions, and recall repeats nothing of it.
    for _ in range(2):
        claude.ask("Good morning.")


@pytest.mark.parametrize("name", HOSTS)
def test_it_is_briefed_recalls_searches_is_captured_once_and_is_uninstalled(machine, model, name):
    host = HOSTS[name].set_up(machine)
    tell_claude_code(machine, model)
    host.ask("Warm up.")  # A host adds to its own settings when it first runs.
    before = {path: (machine.home / path).read_bytes() for path in host.settings}
    machine.lorebook("install", host.name)

    prompt = "What does the lighthouse lamp burn from the cellar?"
    for answer in (host.run(FAILING_COMMAND), Call(host.search, {"query": "header row"}), "It is paraffin."):
        model.on(WITH_TOOLS, answer)
    asked, failed, searched = host.ask(prompt)
    assert PERSONA in asked
    assert "paraffin" in asked.partition("perhaps relevant")[2]
    assert FIX.split(".")[0] in json.dumps(json.loads(failed)["messages"][-2:])
    assert "Skipping that row" in json.dumps(json.loads(searched)["messages"][-2:])

    def own():
        return [message["text"] for message in machine.messages() if message["host"] == host.name]

    eventually(lambda: own()[-1:] == ["It is paraffin."])
    machine.lorebook("init", "--yes")
    assert [text for text in own() if text not in ("Warm up.", REPLY)] == [
        prompt,
        "It is paraffin.",
    ]
    assert machine.commands().count((FAILING_COMMAND, "failed", "AssertionError: total is off by one")) == 2

    session = next(message["session"] for message in machine.messages() if message["text"] == prompt)
    resumed = host.ask("And then?", *machine.lorebook("continue", session, "--print")["arguments"])[0]
    assert (resumed.count(PERSONA), "It is paraffin." in resumed) == (1, True)

    machine.lorebook("uninstall", host.name)
    assert {path: (machine.home / path).read_bytes() for path in host.settings} == before
    assert PERSONA not in host.ask("Who are you?")[0]


@pytest.mark.parametrize("name", ["copilot", "qwen", "pi"])
def test_it_is_launched_with_memory_and_is_not_installed_by_that(machine, model, name):
    host = HOSTS[name].set_up(machine)
    request = host.ask("Hello.", launcher=machine.program)[0]
    assert (PERSONA in request, host.search in request) == (True, True)
    eventually(lambda: [message["text"] for message in machine.messages()] == ["Hello.", REPLY])
    assert PERSONA not in host.ask("Who are you?")[0]


@pytest.mark.parametrize("name", ["opencode-1", "opencode-2", "pi"])
def test_a_plugin_whose_lorebook_is_gone_fails_no_prompt(machine, model, name):
    host = HOSTS[name].set_up(machine)
    (plugin,) = [
        change["path"] for change in machine.lorebook("install", host.name)["changed"] if change["path"].endswith(".js")
    ]
    (file := machine.home / plugin).write_text(file.read_text().replace("bin/lorebook", "bin/gone"))
    assert "Hello." in host.ask("Hello.")[0]
