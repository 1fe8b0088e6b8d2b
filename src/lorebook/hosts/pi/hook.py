"""Pi's plugin events. None of them names its turn, so that is read from the transcript."""

from lorebook.hosts.hook_event import last_row, text_of
from lorebook.hosts.plugin_events import PluginEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> PluginEvent:
    event = PluginEvent(payload)
    if event.name == "idle":
        event.turn = text_of(last_row(event.transcript, '"role":"user"')[1], "id")
    return event
