"""OpenCode's plugin events, and where its database is."""

import os

from lorebook.hosts.plugin_events import PluginEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> PluginEvent:
    event = PluginEvent(payload)
    if event.settled:
        event.transcript = max(databases(environ), key=_last_written, default="")
    return event


def data_folder(environ: "Mapping[str, str]") -> str:
    return os.path.join(environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "opencode")


def databases(environ: "Mapping[str, str]") -> list[str]:
    """Each release channel has its own."""
    folder = data_folder(environ)
    if named := environ.get("OPENCODE_DB"):
        return list(filter(os.path.isfile, [os.path.join(folder, named)]))
    return (
        [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if is_database(name)]
        if os.path.isdir(folder)
        else []
    )


def is_database(name: str) -> bool:
    return name.startswith("opencode") and name.endswith(".db")


def _last_written(database: str) -> float:
    return max(os.path.getmtime(file) for file in (database, f"{database}-wal") if os.path.exists(file))
