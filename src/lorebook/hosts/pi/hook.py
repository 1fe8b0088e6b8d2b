"""Pi's plugin events. None of them names its turn, so that is read from the transcript."""

from lorebook.hosts.hook_event import last_prompt
from lorebook.hosts.plugin_events import PluginEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> PluginEvent:
    event = PluginEvent(payload)
    if event.name == "idle":
        event.turn = turn_id(last_prompt(event.transcript, '"role":"user"')[1])
    return event


def turn_id(prompt: "Mapping[str, object]") -> str:
    """A row's id is too short to be unique over years. A fork copies both it and the time."""
    return f"{prompt.get('id')}@{prompt.get('timestamp')}"
