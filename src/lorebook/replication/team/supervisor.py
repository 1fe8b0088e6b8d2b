"""Asking the user's supervisor command to judge a candidate record. On any failure, the record is held."""

import json
import os
import subprocess
from dataclasses import dataclass
from typing import Literal

from lorebook.base import programs, shells
from lorebook.base.errors import Unavailable
from lorebook.base.json_codec import to_json
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip
from lorebook.replication.team.record_store import TeamRecord

_TIMEOUT = 120  # seconds


@dataclass(frozen=True)
class Verdict:
    """If the command `failed`, the decision is hold and the reason says why."""

    record: TeamRecord
    decision: Literal["accept", "hold", "reject"]
    reason: str
    failed: bool = False


def ask(command: str | None, record: TeamRecord) -> Verdict:
    if not command:
        return Verdict(record, "hold", "No supervisor is set. `lorebook config set team-supervisor COMMAND` sets one.")
    try:
        arguments = programs.resolve(list(map(os.path.expanduser, shells.split(command))))
        process = subprocess.run(arguments, input=to_json(record).encode(), capture_output=True, timeout=_TIMEOUT)
        if process.returncode:
            last_error = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(last_error or f"it exited with {process.returncode}")
        if (answer := json.loads(process.stdout))["decision"] not in ("accept", "hold", "reject"):
            raise ValueError("its decision is not accept, hold or reject")
        return Verdict(record, answer["decision"], clip(clean(str(answer.get("reason") or "")), 400))
    except (Unavailable, OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError) as error:
        return Verdict(record, "hold", f"The supervisor failed: {clip(clean(str(error)), 200)}", failed=True)
