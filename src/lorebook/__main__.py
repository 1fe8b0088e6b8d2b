"""The `lorebook` command. Hooks, the worker and its thin clients are dispatched before the CLI framework is loaded."""

import atexit
import gc
import os
import sys

from lorebook.base import system
from lorebook.base.home import Home


def main() -> None:
    arguments = sys.argv[1:]
    system.use_utf8(arguments)

    # Start-up and bulk work both make many objects and few cycles, so looking for cycles often is wasted.
    gc.set_threshold(100_000)
    home = None
    if arguments[:1] == ["--home"] and len(arguments) > 1:
        home, arguments = arguments[1], arguments[2:]

    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from lorebook.doors.hook import run

        run(home, arguments[1] if len(arguments) > 1 else "")
    elif arguments == ["worker", "run"]:
        from lorebook.app.worker.start import run_worker
        from lorebook.doors.relay import worker_side

        run_worker(home, worker_side.answer)
    else:
        try:
            _try_the_worker(home, arguments)
        except KeyboardInterrupt:
            # As Click ends any other command. A thread may still be reading, which an ordinary exit would wait for.
            print("\nAborted!", file=sys.stderr, flush=True)
            os._exit(1)
        from lorebook.doors.cli.main import cli

        # What was loaded lives to the end, and need not be searched for cycles on the way out.
        atexit.register(gc.freeze)
        # On Windows, Click would otherwise expand `%NAME%`, `$NAME` and `*` in a memory, a query or a host's prompt.
        cli(prog_name="lorebook", windows_expand_args=False)


def _try_the_worker(root: str | None, arguments: list[str]) -> None:
    """This returns only if the command is still to be run."""
    if arguments[:1] == ["search"] and arguments[1:] != ["-h"]:
        from lorebook.doors import terminal_size
        from lorebook.doors.relay import search_client

        columns = terminal_size.columns(sys.stdout)
        search_client.run(Home(root), [f"--columns={columns}"] * bool(columns) + arguments[1:])
    elif arguments[:1] == ["mcp"] and "--help" not in arguments:
        from lorebook.doors.relay import mcp_client

        mcp_client.run(Home(root), arguments[1:])


if __name__ == "__main__":
    main()
