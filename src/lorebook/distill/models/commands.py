"""Running a host's own command as a model. Its `headless` module plans the command and reads the output."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lorebook import hosts
from lorebook.base import programs, system
from lorebook.base.errors import Interrupted, Unavailable
from lorebook.base.home import Home
from lorebook.base.redaction import clean
from lorebook.base.values.answers import Answer
from lorebook.base.values.formatting import clip
from lorebook.capture import pause_check
from lorebook.distill.models import MOST_OUTPUT
from lorebook.hosts.contracts import Change
from lorebook.hosts.file_changes import apply, pending
from lorebook.hosts.host import Host

_TEMPORARY = ("TMPDIR", "TEMP", "TMP")


class HostCommand:
    takes_bounds = False
    most_output = MOST_OUTPUT

    def __init__(self, home: Home, host: Host, model: str, timeout: float) -> None:
        self._host = host
        self._model = model
        self._timeout = timeout
        self._folder = Path(home.folder("run", "distill"))
        # A host that finds these takes itself for a child of the session that started the worker.
        inherited = {name for other in hosts.every("headless") for name in other.headless.SESSION_VARIABLES}
        kept = [name for name in os.environ if not name.startswith("LOREBOOK_") and name not in inherited]
        self._environment = {name: os.environ[name] for name in kept} | {pause_check.DISTILLING: "1"}

    def ask(self, instructions: str, episode: str, schema: Mapping[str, object]) -> Answer:
        request = self._host.headless.request(self._folder, self._model, instructions, json.dumps(schema))
        # Even if the variable is lost on the way, nothing said in this folder is captured or back-filled.
        no_capture = Change(self._folder / pause_check.PROJECT_FILE, b"capture = false\n", "no capture")
        apply(pending([no_capture, *request.changes]))
        # After a failure a host may leave the whole request in a temporary file, where no erasure would find it.
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            environment = {**self._environment, **request.environment, **dict.fromkeys(_TEMPORARY, scratch)}
            # To a host, `@path` in a prompt means that file's contents. JSON can spell the sign another way.
            output = self._run(request.command, environment, episode.replace("@", "\\u0040"))
        try:
            return self._host.headless.answer(output)
        except (ValueError, LookupError, TypeError, AttributeError):
            return Answer(output)

    def adapt(self, complaint: str) -> bool:
        return False

    def _run(self, command: Sequence[str], environment: dict[str, str], episode: str) -> str:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            process = system.start_group(programs.resolve(command), cwd=self._folder, env=environment, **pipes)
        except OSError as error:
            raise Unavailable(
                f"`{command[0]}` cannot be run: {error.strerror}. Install it, or add its folder to PATH."
            ) from None
        with process:
            try:
                streams = process.communicate(episode.encode(), self._timeout)
            except subprocess.TimeoutExpired:
                message = f"`{command[0]}` took more than {self._timeout:g} seconds. Raise distill-timeout."
                raise Interrupted(message) from None
            finally:
                if process.returncode is None:
                    system.kill_group(process)
        output, errors = (data.decode(errors="replace") for data in streams)
        if process.returncode:
            said = clip(clean(_cause(f"{errors} {output}")), 300).rstrip(".")
            raise Interrupted(f"`{command[0]}` failed: {said}. Check that it works by itself, and is signed in.")
        return str(output)


def _cause(output: str) -> str:
    """Each host gives the cause of a failure in its last piece of JSON, amid statistics, warnings and stack traces."""
    found = re.findall(r'"(?:result|message)":\s*"((?:\\.|[^"\\])+)"', output)
    return found[-1].replace('\\"', '"') if found else output
