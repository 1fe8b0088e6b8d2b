"""Runs the `console` blocks of a page. `make reference` runs this module, to write the real output into each.

A line that begins with `$ lorebook` is a command, and the lines up to the next one are what a terminal shows. A page's
commands run in order, in one home. It has Sam's history, unless the page brings that in with `init` or `import`.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from support.environment import COMMAND, ROOT, scratch_environment
from support.manual import history
from support.systems import terminals, write_program

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")])
_BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.M | re.S)
_EXAMPLE = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
_QUESTION = re.compile(r"(?:\A|\n)(.*\]: )\Z")
_COLUMNS = 100


def has_examples(text):
    return bool(_BLOCK.search(text))


def with_real_output(text, folder):
    """The page as it should read. `folder` is an empty one to work in."""
    terminal = _Terminal(folder)
    if not re.search(r"^\$ lorebook (init|import)\b", text, re.M):
        terminal.run("lorebook import ~/.claude ~/.codex")

    def rerun(block):
        examples = _EXAMPLE.findall(block[0])
        return "\n".join(f"$ {command}\n{terminal.run(command, shown)}" for command, shown in examples)

    return _BLOCK.sub(rerun, text)


class _Terminal:
    """Sam's terminal, in the repository. Search goes by keywords, since vectors differ between processors."""

    def __init__(self, folder):
        self._user, self._runs = Path(folder).resolve() / "sam", Counter()
        (home := self._user / ".lorebook").mkdir(mode=0o700, parents=True)
        (home / "config.toml").write_text('embedder = "off"\n')
        self._environment = scratch_environment(self._user) | {
            "COLUMNS": str(_COLUMNS),
            "LOREBOOK_PASSPHRASE": "a long passphrase",
            "LOREBOOK_WORKER": "off",
            "NO_COLOR": "1",
            "PYTHONPATH": str(Path(__file__).with_name("startup")),
            "TQDM_DISABLE": "1",
        }
        (self._user / "Dropbox/lorebook").mkdir(parents=True)
        self._project = history.create(self._user, self._environment)
        for host in ("claude", "codex"):
            # `init` offers only the hosts that it finds on PATH.
            write_program(Path(self._environment["PATH"], host), "")

    def run(self, command, shown=""):
        """What the command prints. A question gets the answer that follows it in `shown`, or else its default."""
        program, *words = (re.sub("^~", str(self._user), word) for word in shlex.split(command, comments=True))
        assert program == "lorebook", f"Only `lorebook` can be run in a console block, and not: {command}"
        self._runs[command] += 1
        environment = self._environment | {
            "EXAMPLE_SEED": f"{command} {self._runs[command]}",
            "EXAMPLE_TIME": str(int(history.NOW.timestamp()) + self._runs.total()),
        }
        (ours, theirs), screen = terminals().openpty(), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = subprocess.Popen([COMMAND, *words], cwd=self._project, env=environment, **streams)
        os.close(theirs)
        # Linux reports the end of a terminal's output as an error.
        with process, open(ours, "r+b", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                screen += chunk
                if question := _QUESTION.search(self._text(screen)):
                    answer = re.search(f"^{re.escape(question[1])}(.*)", shown, re.M)
                    terminal.write(f"{answer[1] if answer else ''}\n".encode())
        output = "".join(f"{line.rstrip()}\n" for line in self._text(screen).strip("\n").splitlines())
        assert process.returncode == 0, f"$ {command}\n{output}"
        return output

    def _text(self, screen):
        return screen.decode(errors="replace").replace("\r\n", "\n").replace(str(self._user), "/home/sam")


if __name__ == "__main__":
    for page in PAGES:
        if has_examples(text := page.read_text("utf-8")):
            with tempfile.TemporaryDirectory() as folder:
                page.write_text(with_real_output(text, folder), "utf-8")
