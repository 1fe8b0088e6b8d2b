"""`lorebook search`, run by the worker."""

import os
import sys
import time

from lorebook.app.worker import client
from lorebook.base import system
from lorebook.base.home import Home
from lorebook.doors import relay


def run(home: Home, arguments: list[str]) -> None:
    """Print the result and exit, or return if the worker does not give one."""
    if not ((caller := relay.caller()) and sys.stdout and sys.stderr):
        return
    # Only Click can colour Windows' console, or one stream without the other.
    if (is_terminal := sys.stdout.isatty()) and (system.IS_WINDOWS or not sys.stderr.isatty()):
        return
    is_coloured = is_terminal and not os.environ.get("NO_COLOR")
    deadline = time.time() + client.SEARCH_TIMEOUT
    request = {"do": "relay search", "caller": caller, "arguments": arguments, "is_coloured": is_coloured}
    answer = client.ask(home, request | {"deadline": deadline}, client.SEARCH_TIMEOUT)
    if not (answer and "output" in answer):
        return
    try:
        for stream, text in (sys.stderr, answer["notes"]), (sys.stdout, answer["output"]):
            stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
            stream.flush()
    except OSError as error:
        if not system.is_closed_pipe(error):
            print(f"Error: {error}. Check the path, its permissions and the free space.", file=sys.stderr, flush=True)
        os._exit(1)
    # Shutting the interpreter down would only take time.
    os._exit(0)
