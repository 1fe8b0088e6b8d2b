"""Asking the `openclaw` command. Its settings are JSON5 with includes and a strict schema, so only it writes them."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from lorebook.base import programs
from lorebook.base.errors import NotFound, Unavailable
from lorebook.base.files import read_text_or_empty
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import clean
from lorebook.base.settings import Config
from lorebook.base.values.formatting import clip

with lazy_imports():
    from lorebook.hosts.openclaw import history

_TIMEOUT_SECONDS = 300


class OpenClaw:
    """`folder` is its state folder: the one given, the `claw-path` setting, or where OpenClaw itself would look."""

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        chosen = folder or config.claw_path
        # OPENCLAW_PROFILE moves nothing but the default workspace. With `--profile`, OpenClaw sets these two itself.
        state = Path(chosen).expanduser().absolute() if chosen else _path_in("OPENCLAW_STATE_DIR")
        settings = _path_in("OPENCLAW_CONFIG_PATH")
        self.folder = state or _home() / ".openclaw"
        self.settings = settings or self.folder / "openclaw.json"
        self.plugins = (state or self.settings.parent) / "extensions"
        self._variables = {"OPENCLAW_STATE_DIR": str(self.folder)} if chosen else {}
        self._agents: dict[str, Path] | None = None

    @property
    def is_available(self) -> bool:
        return programs.find("openclaw") is not None

    def run(self, *arguments: str) -> str:
        if not self.is_available:
            raise NotFound("There is no `openclaw` on PATH. Install OpenClaw first.")
        command, environment = ["openclaw", *arguments], {**os.environ, **self._variables, "NO_COLOR": "1"}
        try:
            done = subprocess.run(
                programs.resolve(command), env=environment, input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"`{' '.join(command[:3])}` did not finish. Check that it works by itself.") from None
        if done.returncode:
            said = clip(clean((done.stderr + done.stdout).decode(errors="replace")), 600).rstrip(".")
            raise Unavailable(f"`{' '.join(command[:3])}` failed: {said}. Fix that error, and run this again.")
        return done.stdout.decode(errors="replace")

    def ask(self, *arguments: str) -> Any:
        output = self.run(*arguments, "--json")
        # Plugins may log before the answer.
        for start in re.finditer(r"^", output, re.MULTILINE):
            try:
                return json.loads(output[start.start() :])
            except ValueError:
                continue
        raise Unavailable(f"`openclaw {' '.join(arguments[:2])}` did not answer with JSON. Check OpenClaw's version.")

    def setting(self, path: str) -> Any:
        """None if it is not set."""
        try:
            return self.ask("config", "get", path)
        except Unavailable as error:
            if not re.search(r"(?i)not found|unset|not set|unknown config path", str(error)):
                raise
            return None

    def agents(self) -> dict[str, Path]:
        """Each agent's workspace, as OpenClaw has it."""
        if self._agents is None:
            self._agents = {agent["id"]: Path(agent["workspace"]).expanduser() for agent in self.ask("agents", "list")}
        return self._agents

    def workspaces(self) -> dict[str, Path]:
        """Each agent's workspace. If OpenClaw cannot be asked, the folders' names decide."""
        if self.is_available and self.settings.is_file():
            return self.agents()
        found = {path.name.removeprefix("workspace-"): path for path in sorted(self.folder.glob("workspace-?*"))}
        return {agent: path for agent, path in ({"main": self.folder / "workspace"} | found).items() if path.is_dir()}

    def has_groups(self, agent: str) -> bool:
        """Whether the agent has been in a group chat, or the settings mention any."""
        has_been = any(re.search(":(group|channel|room):", key) for key in history.session_keys(self.folder, agent))
        return has_been or bool(re.search(r"\b(groups|guilds)\W{0,2}:", read_text_or_empty(self.settings)))


def _home() -> Path:
    return Path(os.environ.get("OPENCLAW_HOME") or "~").expanduser().absolute()


def _path_in(variable: str) -> Path | None:
    """To OpenClaw, `~` is its own home."""
    if not (path := os.environ.get(variable, "").strip()):
        return None
    return _home() / path[2:] if Path(path).parts[:1] == ("~",) else Path(path).absolute()
