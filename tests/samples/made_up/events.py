"""Payloads are `{on, thread: {id, roots, journal}, step, said}`, and the answer is one tag for each part."""

from lorebook.hosts.hook_event import HookEvent


class Event(HookEvent):
    def answer(self, briefing, recall):
        return f"<standing>{briefing}</standing><passing>{recall}</passing>"


def read(payload, environ):
    thread = payload["thread"]
    event = Event(thread["id"], thread["roots"][0], thread.get("journal", ""))
    event.turn = payload.get("step", "")
    match payload["on"]:
        case "open":
            event.brief = True
        case "ask":
            event.prompt = event.query = payload["said"]
        case "rest":
            event.reply, event.settled = payload["said"], True
    return event
