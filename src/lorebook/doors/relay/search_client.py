"""`lorebook search`, run by the worker."""

import os
import sys

from lorebook.app.worker import client
from lorebook.base import system
from lorebook.base.home import Home
from lorebook.doors import relay


def run(home: Home, arguments: list[str]) -> None:
    """Print the result and exit, or return if the worker does not give one."""
    is_terminal = sys.stdout.isatty()
    # Only Click can colour Windows' console.
    if not client.is_enabled() or (is_terminal and system.IS_WINDOWS):
        return
    is_coloured = is_terminal and not os.environ.get("NO_COLOR")
    request = {"do": "relay search", "caller": relay.caller(), "arguments": arguments, "is_coloured": is_coloured}
    answer = client.ask(home, request, client.SEARCH_TIMEOUT)
    if not (answer and "output" in answer):
        return
    try:
        for stream, text in (sys.stderr, answer["notes"]), (sys.stdout, answer["output"]):
            stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
            stream.flush()
    except OSError as error:
        if not system.is_closed_pipe(error):
            raise
        os._exit(1)
    # Shutting the interpreter down would only take time.
    os._exit(0)
