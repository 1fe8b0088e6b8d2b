"""Updates to a ChatGPT canvas, which are Python regular expressions that the model wrote."""

import json
import subprocess
import sys
from contextlib import suppress
from typing import Any

from lorebook.base import limits
from lorebook.base.jsonl import WRONG_SHAPE

_SECONDS = 5.0
_SUBSTITUTE = """
import json, re, sys
pattern, replacement, text, count, longest = json.load(sys.stdin)
text, found = re.subn(pattern, replacement, text, count=count, flags=re.DOTALL)
json.dump(text if found and len(text) <= longest else None, sys.stdout)
"""


def updated(text: str, updates: Any) -> str | None:
    """The text after all the updates of one call, or None if one of them does not fit."""
    with suppress(*WRONG_SHAPE, OSError, subprocess.SubprocessError):
        for update in updates:
            pattern, replacement = update["pattern"], update["replacement"]
            # This is how the model is told to rewrite a canvas, and what it mostly does.
            text = replacement if pattern == ".*" else _substitute(pattern, replacement, text, update.get("multiple"))
            if not isinstance(text, str):
                return None
        return text
    return None


def _substitute(pattern: str, replacement: str, text: str, everywhere: object) -> Any:
    # A pattern can take for ever to fail, and only a process can be stopped in the middle of a match.
    task = json.dumps([pattern, replacement, text, 0 if everywhere else 1, limits.MESSAGE_CHARACTERS])
    command = [sys.executable, "-I", "-S", "-c", _SUBSTITUTE]
    done = subprocess.run(command, input=task.encode(), capture_output=True, timeout=_SECONDS, check=True)
    return json.loads(done.stdout)
