"""How to work each real host, and how its model calls its tools."""

import json
from abc import ABC, abstractmethod
from contextlib import contextmanager

from dialogs import json_lines, terminal
from machine import Machine
from mock_model import REPLY, Call


class Driver(ABC):
    name: str
    own_prompt: str
    """Words from the host's own system prompt."""
    instructions_file: str
    """The file of a project that holds the user's instructions."""
    resume: tuple[str, ...]

    def __init__(self, machine: Machine):
        self.machine = machine
        self.command = [self.name]

    def install(self) -> None:
        self.machine.lorebook("install", self.name)

    def launch(self, *options: str) -> None:
        """From now on, start the host through Lorebook."""
        self.command = [*self.machine.program, self.name, *options]

    def ask(self, prompt: str, *options) -> list[str]:
        """Run one turn, and return the requests that the model got."""
        requests = self.machine.model.requests
        before = len(requests)
        self.last_run = self.machine.run(*self.command, *self.headless(prompt, *options))
        return requests[before:]

    @abstractmethod
    def headless(self, prompt: str, *options) -> list: ...

    @abstractmethod
    def resume_and_compact(self, prompt: str, summary: str) -> str:
        """Add a turn to the last session and return its request. By the next turn, a summary replaces it."""

    @abstractmethod
    def memory_tool(self, tool: str, **arguments) -> Call: ...

    @abstractmethod
    def write_file(self, name: str) -> tuple[Call, list[str]]:
        """The call, and the options that allow it."""

    @abstractmethod
    def read_file(self, name: str) -> Call: ...

    @abstractmethod
    def shell(self, command: str) -> tuple[Call, list[str]]:
        """The call, and the options that allow it."""

    @abstractmethod
    def delegate(self, task: str) -> None:
        """Script the model to hand a task to a subagent and wait for it."""

    @abstractmethod
    def ask_and_choose(self, prompt: str, question: str, labels: list[str]) -> None:
        """Run one turn in which the model asks a question in the host's dialog, and the user takes the first choice."""


class Claude(Driver):
    name = "claude"
    own_prompt = "You are an agent working with the user"
    instructions_file = "CLAUDE.md"
    resume = ("--continue",)

    def __init__(self, machine):
        super().__init__(machine)
        machine.environment |= {
            "ANTHROPIC_BASE_URL": machine.model.url,
            "ANTHROPIC_API_KEY": "dummy" + "-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # The first request would wait only about five seconds for the tools: too few on a busy machine.
            "MCP_CONNECT_TIMEOUT_MS": "30000",
        }

    def headless(self, prompt, *options):
        # The prompt comes first, where an option of ours that takes a list would swallow it.
        return [prompt, "-p", *options]

    def resume_and_compact(self, prompt, summary):
        (request,) = self.ask(prompt, *self.resume)
        self.machine.model.on("", f"<summary>{summary}</summary>")
        self.ask("/compact", *self.resume)
        return request

    def memory_tool(self, tool, **arguments):
        return Call(f"mcp__lorebook__{tool}", arguments)

    def write_file(self, name):
        arguments = {"file_path": str(self.machine.project / name), "content": "hello\n"}
        return Call("Write", arguments), ["--allowedTools", "Write"]

    def read_file(self, name):
        return Call("Read", {"file_path": str(self.machine.project / name)})

    def shell(self, command):
        return Call("Bash", {"command": command}), ["--allowedTools", "Bash"]

    def delegate(self, task):
        arguments = {"description": "Help", "prompt": task, "subagent_type": "general-purpose"}
        self.machine.model.on("", Call("Agent", arguments))

    def ask_and_choose(self, prompt, question, labels):
        questions = [_question(question, labels) | {"multiSelect": False}]
        self.machine.model.on(prompt, Call("AskUserQuestion", {"questions": questions}))
        # A print run has the tool only if a program stands in for the user.
        options = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        with json_lines(self.machine, *self.command, "-p", *options, "--permission-prompt-tool", "stdio") as host:
            host.send({"type": "user", "message": {"role": "user", "content": prompt}})
            asked = host.wait_for(type="control_request")
            choice = {"behavior": "allow", "updatedInput": {"questions": questions, "answers": {question: labels[0]}}}
            response = {"subtype": "success", "request_id": asked["request_id"], "response": choice}
            host.send({"type": "control_response", "response": response})
            host.wait_for(type="result")


class Codex(Driver):
    name = "codex"
    own_prompt = "You are Codex"
    instructions_file = "AGENTS.md"
    resume = ("resume", "--last")

    def __init__(self, machine):
        super().__init__(machine)
        machine.environment["MOCK_KEY"] = "dummy"
        machine.write(
            ".codex/config.toml",
            f"""\
model_provider = "mock"
model_auto_compact_token_limit = 100000
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{machine.model.url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
""",
        )

    def install(self, review=True):
        super().install()
        if review:
            self.review()

    def launch(self, *options, review=True):
        super().launch(*options)
        if review:
            self.review()

    def review(self) -> None:
        """Play the user who trusts the hooks, with the keys and hashes that Codex itself reports."""
        for hook in self.hooks():
            if hook["trustStatus"] != "trusted":
                entry = f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
                self.machine.write(".codex/config.toml", entry)

    def hooks(self) -> list[dict]:
        with self._app_server() as host:
            host.send({"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.machine.project)]}})
            return host.wait_for(id=2)["result"]["data"][0]["hooks"]

    @contextmanager
    def _app_server(self):
        client = {"clientInfo": {"name": "test", "version": "1"}, "capabilities": {"experimentalApi": True}}
        with json_lines(self.machine, *self.command, "app-server") as host:
            host.send({"id": 1, "method": "initialize", "params": client})
            yield host

    def headless(self, prompt, *options):
        return ["exec", *options, prompt]

    def resume_and_compact(self, prompt, summary):
        model = self.machine.model
        model.input_tokens = 150_000
        (request,) = self.ask(prompt, *self.resume)
        model.input_tokens = 100
        model.on("", summary)
        return request

    def memory_tool(self, tool, **arguments):
        return _script(f"mcp__lorebook__{tool}", arguments)

    def write_file(self, name):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+hello\n*** End Patch"
        return _script("apply_patch", patch), ["--sandbox", "danger-full-access"]

    def read_file(self, name):
        return self.shell(f"sed -n 1,80p {name}")[0]

    def shell(self, command):
        arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
        return _script("exec_command", arguments), ["--sandbox", "danger-full-access"]

    def delegate(self, task):
        self.machine.model.on("", Call("spawn_agent", {"task_name": "help", "message": task}, "collaboration"))
        self.machine.model.on('"function_call_output"', Call("wait_agent", {}, "collaboration"))

    def ask_and_choose(self, prompt, question, labels):
        questions = [_question(question, labels) | {"id": "choice"}]
        self.machine.model.on(prompt, Call("request_user_input", {"questions": questions}))
        # `codex exec` has no plan mode, and only that has the dialog.
        with self._app_server() as host:
            host.send({"id": 2, "method": "thread/start", "params": {}})
            started = host.wait_for(id=2)["result"]
            turn = {"threadId": started["thread"]["id"], "input": [{"type": "text", "text": prompt}]}
            turn["collaborationMode"] = {"mode": "plan", "settings": {"model": started["model"]}}
            host.send({"id": 3, "method": "turn/start", "params": turn})
            asked = host.wait_for(method="item/tool/requestUserInput")
            host.send({"id": asked["id"], "result": {"answers": {"choice": {"answers": labels[:1]}}}})
            host.wait_for(method="turn/completed")


class Gemini(Driver):
    name = "gemini"
    own_prompt = "You are Gemini CLI"
    instructions_file = "GEMINI.md"
    resume = ("--resume", "latest")

    def __init__(self, machine):
        super().__init__(machine)
        machine.environment |= {
            "GOOGLE_GEMINI_BASE_URL": machine.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-3.8-flash", "compressionThreshold": 0.05},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        machine.write(".gemini/settings.json", json.dumps(settings))

    def headless(self, prompt, *options):
        return [*options, "-p", prompt]

    def resume_and_compact(self, prompt, summary):
        model = self.machine.model
        # The first call fills the context, and the history is compressed before the next request.
        model.input_tokens = 150_000
        model.on("", Call("list_directory", {"dir_path": "."}))
        for _draft_and_revision in range(2):
            model.on("<state_snapshot>", f"<state_snapshot>{summary}</state_snapshot>")
        request, *_ = self.ask(prompt, *self.resume)
        model.input_tokens = 100
        return request

    def memory_tool(self, tool, **arguments):
        return Call(f"mcp_lorebook_{tool}", arguments)

    def write_file(self, name):
        return Call("write_file", {"file_path": name, "content": "hello\n"}), ["--approval-mode", "auto_edit"]

    def read_file(self, name):
        return Call("read_file", {"file_path": name})

    def shell(self, command):
        return Call("run_shell_command", {"command": command}), ["--yolo"]

    def delegate(self, task):
        self.machine.model.on("", Call("invoke_agent", {"agent_name": "generalist", "prompt": task}))
        self.machine.model.on(task, Call("complete_task", {"result": {"response": "Done."}}))

    def ask_and_choose(self, prompt, question, labels):
        self.machine.model.on(
            prompt, Call("ask_user", {"questions": [_question(question, labels) | {"type": "choice"}]})
        )
        # Only an interactive session has the tool.
        with terminal(self.machine, *self.command, "--prompt-interactive", prompt) as screen:
            screen.wait_for(labels[-1])
            screen.press_enter_until(REPLY)
            screen.wait_until(lambda: len(self.machine.messages()) >= 2)


def _question(text: str, labels: list[str]) -> dict:
    return {"question": text, "header": "Choice", "options": [{"label": one, "description": one} for one in labels]}


def _script(tool: str, arguments) -> Call:
    """Codex's models call tools from JavaScript."""
    return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")


DRIVERS = {driver.name: driver for driver in (Claude, Codex, Gemini)}
