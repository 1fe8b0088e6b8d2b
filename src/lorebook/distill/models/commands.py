"""The hosts' own commands as models: headless, with hooks and tools off as far as each allows."""

import json
import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from lorebook import hosts
from lorebook.base import system
from lorebook.base.errors import Interrupted, Unavailable
from lorebook.base.home import Home
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip
from lorebook.capture import pause_check
from lorebook.distill.models import MOST_OUTPUT, Answer, with_schema
from lorebook.hosts import settings_files


class Command(ABC):
    program: ClassVar[str]
    takes_bounds = False
    most_output = MOST_OUTPUT

    def __init__(self, home: Home, model: str, timeout: float) -> None:
        self._timeout = timeout
        self.folder = Path(home.folder("run", "distill"))
        self.model = ["--model", model] if model else []
        self.environment = {
            # A host that finds these takes itself for a child of the session that started the worker.
            name: value
            for name, value in os.environ.items()
            if not name.startswith("LOREBOOK_") and name not in ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "GEMINI_CLI")
        } | {pause_check.DISTILLING: "1"}

    def ask(self, instructions: str, episode: str, schema: Mapping[str, object]) -> Answer:
        # Even if the variable is lost on the way, nothing said in this folder is captured or back-filled.
        self.file(pause_check.PROJECT_FILE, "capture = false\n")
        command = [self.program, *self.arguments(instructions, json.dumps(schema))]
        # After a failure Gemini CLI leaves the whole request in a temporary file, where no erasure would find it.
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            self.environment["TMPDIR"] = scratch
            # To a host, `@path` in a prompt means that file's contents. JSON can spell the sign another way.
            output = self._run(command, episode.replace("@", "\\u0040"))
        try:
            return self.answer(output)
        except (ValueError, LookupError, TypeError, AttributeError):
            return Answer(output)

    def file(self, name: str, text: str) -> str:
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return str(path)

    @abstractmethod
    def arguments(self, instructions: str, schema: str) -> list[str]: ...

    @abstractmethod
    def answer(self, output: str) -> Answer: ...

    def _run(self, command: list[str], episode: str) -> str:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            process = system.start_group(command, cwd=self.folder, env=self.environment, **pipes)
        except OSError as error:
            raise Unavailable(f"`{self.program}` cannot be run: {error.strerror}. Install it, or mend PATH.") from None
        with process:
            try:
                output, errors = (
                    data.decode(errors="replace") for data in process.communicate(episode.encode(), self._timeout)
                )
            except subprocess.TimeoutExpired:
                raise Interrupted(
                    f"`{self.program}` took more than {self._timeout:g} seconds. Raise distill-timeout."
                ) from None
            finally:
                if process.returncode is None:
                    system.kill_group(process)
        if process.returncode:
            said = clip(clean(_cause(f"{errors} {output}")), 300).rstrip(".")
            raise Interrupted(f"`{self.program}` failed: {said}. Check that it works by itself, and is signed in.")
        return str(output)


class Claude(Command):
    program = "claude"

    def arguments(self, instructions: str, schema: str) -> list[str]:
        quiet = ["-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json"]
        return [*quiet, *self.model, "--system-prompt", instructions, "--json-schema", schema]

    def answer(self, output: str) -> Answer:
        result = json.loads(output)
        usage = result["usage"]
        read = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
        structured = result.get("structured_output")
        return Answer(
            json.dumps(structured) if structured else str(result.get("result")), (read, usage["output_tokens"])
        )


class Codex(Command):
    program = "codex"

    def arguments(self, instructions: str, schema: str) -> list[str]:
        features = "hooks shell_tool unified_exec apps plugins goals view_image image_generation sleep_tool memories"
        settings = [
            *('web_search="disabled"', "agents.enabled=false", "project_doc_max_bytes=0"),
            f"model_instructions_file={json.dumps(self.file('instructions.md', instructions), ensure_ascii=False)}",
            # An empty table would leave the user's servers on, so each is turned off by name.
            *(f"mcp_servers.{name}.enabled=false" for name in _codex_servers()),
        ]
        return [
            *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--json", *self.model),
            *(part for feature in features.split() for part in ("--disable", feature)),
            *(part for setting in settings for part in ("-c", setting)),
            *("--output-schema", self.file("schema.json", schema), "-"),
        ]

    def answer(self, output: str) -> Answer:
        # `splitlines` would also split at characters that JSON leaves unescaped, such as U+2028.
        events = [json.loads(line) for line in output.split("\n") if line.startswith("{")]
        said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        usage = [event["usage"] for event in events if "usage" in event][-1]
        return Answer(said[-1], (usage["input_tokens"], usage["output_tokens"]))


class Gemini(Command):
    program = "gemini"

    def arguments(self, instructions: str, schema: str) -> list[str]:
        self.file(".gemini/settings.json", '{"hooksConfig": {"enabled": false}}')
        system = self.file("instructions.md", with_schema(instructions, schema))
        # With `--skip-trust` in place of the variable, the folder's settings would not apply, and hooks would fire.
        self.environment |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SYSTEM_MD": system}
        policy = self.file("deny.toml", '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n')
        quiet = ["-e", "none", "--allowed-mcp-server-names", "none", "--policy", policy, "-o", "json"]
        return [*self.model, *quiet, "-p", "Distill the episode above."]

    def answer(self, output: str) -> Answer:
        result = json.loads(output)
        used = [model["tokens"] for model in result["stats"]["models"].values()]
        read = sum(tokens["prompt"] for tokens in used)
        return Answer(result["response"], (read, sum(tokens["total"] for tokens in used) - read))


COMMANDS: dict[str, type[Command]] = {"claude": Claude, "codex": Codex, "gemini": Gemini}


def _cause(output: str) -> str:
    """Each host gives it in its last piece of JSON, amid statistics, warnings and stack traces."""
    found = re.findall(r'"(?:result|message)":\s*"((?:\\.|[^"\\])+)"', output)
    return found[-1].replace('\\"', '"') if found else output


def _codex_servers() -> list[str]:
    return list(settings_files.read(hosts.wiring("codex").folder() / "config.toml").get("mcp_servers", ()))
