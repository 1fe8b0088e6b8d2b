"""A user's machine in a temporary folder: a home, a project, Lorebook and the real hosts."""

import json
import subprocess
import sys
from pathlib import Path

from mock_model import MockModel

HOSTS_BIN = Path(__file__).parents[2] / ".hosts/node_modules/.bin"
PERSONA = "You are Ada, who keeps the lighthouse."
FAILING_COMMAND = "sh -c 'touch checked; echo AssertionError: total is off by one; exit 3'"
FIXED_COMMAND = "sh -c 'touch total; echo 1 passed'"
FAILURE_AND_FIX = [(FAILING_COMMAND, "failed", "AssertionError: total is off by one"), (FIXED_COMMAND, "ok", "")]
FIX = "The total counted the header row. Skipping that row fixed it."
FILE_WARNING = "Never sort the rows in totals.py, the printer relies on their order."


class Machine:
    def __init__(self, root: Path, model: MockModel):
        self.model = model
        self.home = root / "Zoë's home"
        # Not the default, and named by no variable: only the wiring can lead a plain host there.
        self.lorebook_home = self.home / "my lore"
        self.project = root / "atlas"
        self.environment = {
            "PATH": f"{HOSTS_BIN}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "NODE_COMPILE_CACHE": str(HOSTS_BIN.parent / ".cache"),
        }
        for folder in (self.home, self.project, root / "tmp"):
            folder.mkdir()
        self.run("git", "init", "--quiet")
        self.lorebook("config", "set", "embedder", "off")
        self.add_persona("ada", PERSONA)
        self.lorebook("config", "set", "default-persona", "ada")

    @property
    def program(self) -> list:
        return [Path(sys.executable).with_name("lorebook"), "--home", self.lorebook_home]

    def run(self, *command, status: int | None = 0, cwd=None, input="") -> subprocess.CompletedProcess:
        done = subprocess.run(
            command,
            cwd=cwd or self.project,
            env=self.environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert status in (None, done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    def lorebook(self, *arguments, status: int | None = 0) -> dict:
        return json.loads(self.run(*self.program, *arguments, "--json", status=status).stdout)

    def write(self, path: str, text: str) -> Path:
        """Add to a file of the user's home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(text)
        return file

    def add_persona(self, name: str, soul: str) -> None:
        self.lorebook("persona", "create", name)
        (self.lorebook_home / "personas" / name / "SOUL.md").write_text(soul)

    def commands(self) -> list[tuple]:
        """The text, status and error of each stored command."""
        items = map(json.loads, self.run(*self.program, "export", "--all").stdout.splitlines())
        commands = [item for item in items if (item.get("kind"), item.get("type")) == ("action", "command")]
        return sorted((command["text"], command["status"], command.get("error") or "") for command in commands)

    def messages(self, *options: str) -> list[dict]:
        return self.lorebook("timeline", "--all", "--limit", "0", *options)["messages"]
