"""What keeps new sessions from being captured. `status`, `doctor` and the viewer all ask here."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Literal

from lorebook import hosts
from lorebook.base.errors import LorebookError
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.capture import pause_check
from lorebook.capture.pauses import paused_folders
from lorebook.core import Core
from lorebook.hosts import setup
from lorebook.search.sessions.listing import shell_command
from lorebook.store.memory.projects import Site, known_folders

Capture = Literal["on", "paused", "excluded", "opted_out"]


class Obstacle(Finding):
    """A finding that new sessions are not captured."""


def connected_hosts(home: Home) -> list[str]:
    """The hosts that run Lorebook's hooks when they are started by their own command."""
    found = []
    for host in (*hosts.every("wiring"), *hosts.every("chats")):
        # A host cannot read damaged settings either, and its own check says what is wrong with them.
        with suppress(LorebookError):
            if host.wiring.installed_hook() if host.has("wiring") else host.chats.installed_agents(home):
                found.append(host.name)
    return found


def host_faults(home: Home, connected: Collection[str]) -> list[Finding]:
    """Why some of the hosts that Lorebook is installed in do not run it, as when Codex has yet to trust its hooks."""
    found: list[Finding] = []
    for host in hosts.every("wiring"):
        with suppress(LorebookError):
            found += setup.check(home, host) if host.name in connected else ()
    return [finding for finding in found if finding.level == "fault"]


def capture_state(core: Core, folder: str) -> tuple[Capture, str]:
    """Whether a folder's sessions may be kept, with the excluded folder or the project's file that forbids it."""
    paused = paused_folders(core.store)
    if pause_check.EVERYWHERE in paused:
        return "paused", ""
    if scope := next((scope for scope in paused if folder and pause_check.covers(scope, folder)), None):
        return "excluded", scope
    return ("opted_out", file) if (file := pause_check.opted_out(folder)) else ("on", "")


def obstacles(core: Core, site: Site, domain: str, connected: Collection[str]) -> Iterator[Obstacle]:
    """The caller's folder decides for its own project, and for any other domain the folder where it was last seen."""
    is_here = domain in site.domains
    folder = site.config.folder if is_here else next(iter(known_folders(core.store.database, domain)), "")
    match capture_state(core, folder):
        case "paused", _:
            yield Obstacle("capture", "warning", "Capture is paused.", "Run `lorebook resume`.")
        case "excluded", scope:
            fix = f"To capture it, run `{shell_command(None, ['lorebook', 'exclude', '--remove', scope])}`."
            yield Obstacle("capture", "warning", f"The folder {folder} is excluded.", fix)
        case "opted_out", file:
            yield Obstacle("capture", "warning", f"{file} turns capture off.", "To capture, delete it.")
    if not connected:
        detail = "Lorebook is not installed in any host, so it captures only sessions that you start through it."
        yield Obstacle("hosts", "warning", detail, "Run `lorebook init` to install it.")
