"""A mirror is a disposable server that holds some domains for remote agents."""

from contextlib import closing, suppress

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.values.formatting import counted
from lorebook.core import Core
from lorebook.replication.sync import remotes
from lorebook.replication.sync.connection import Connection, WriteConflict
from lorebook.replication.sync.exchange import Synced, exchange

_ATTEMPTS = 5


def reset(core: Core, name: str, *, discard: bool = False, progress: Progress = silent) -> Synced:
    """Collect what agents wrote, wipe the mirror, and fill it again."""
    with closing(_connect(core, name)) as server:
        received = _pull_then_wipe(core, name, server, "/v1/mirror/wipe", discard, progress)
    report = exchange(core, name, pull=True, push=True, progress=progress)
    report.received += received
    return report


def destroy(core: Core, name: str, *, discard: bool = False, progress: Progress = silent) -> Synced:
    """Wipe the mirror, revoke its tokens and remove the remote. With `discard`, nothing is collected first."""
    with closing(_connect(core, name)) as server:
        if discard:
            received = 0
            server.post("/v1/mirror/destroy", {"regardless": True})
        else:
            received = _pull_then_wipe(core, name, server, "/v1/mirror/destroy", discard, progress)
    with Lock(core.home, "sync"):
        remotes.remove(core.home, name)
    return Synced(name, received)


def _connect(core: Core, name: str) -> Connection:
    if not remotes.load(core.home, name)[0].is_mirror:
        raise InvalidInput(f"{name} is not a mirror, so it cannot be wiped. `lorebook mirror add` sets one up.")
    return remotes.connect(core.home, name)


def _pull_then_wipe(core: Core, name: str, server: Connection, route: str, discard: bool, progress: Progress) -> int:
    """The server wipes only if no event followed the last one pulled, so no acknowledged write is lost."""
    received = 0
    for _ in range(_ATTEMPTS):
        last_event = server.get("/v1/sync/head")["last_event"]
        report = exchange(core, name, pull=True, push=False, progress=progress)
        if report.failures:
            raise Unavailable(report.failures[0])
        received += report.received
        if report.left and not discard:
            raise Refused(
                f"{name} holds {counted(report.left, 'write')} beyond the personas and domains that it is for. "
                "To collect everything, remove the remote and add the mirror with those too. Or add --discard to "
                "lose what is left."
            )
        with suppress(WriteConflict):
            server.post(route, {"last_event": last_event})
            return received
    raise Unavailable(f"Agents keep writing to {name}. Try again when they have stopped.")
