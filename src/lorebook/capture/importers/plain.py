"""The plain format, `{"id", "session", "role", "text", "time", "speaker"?}`, and Lorebook's own export."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import derived_id, is_id
from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.redaction import clean
from lorebook.base.times import parse_time
from lorebook.base.values.items import ACTION_STATUSES, ACTION_TYPES, ROLES, STATUSES, Role
from lorebook.base.values.turns import Action, Observation, Turn
from lorebook.base.values.views import check_domain
from lorebook.capture.action_recording import HostTurn, within_setting
from lorebook.capture.importers.job import FileSample, Job
from lorebook.store.memory.entries import entry_body

_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
_NOT_CONVERSATION = ("system", "developer", "tool", "function")


class Plain:
    name = "plain"

    def recognises(self, file: FileSample) -> bool:
        return any(len(row.keys() & {"id", "session", "role", "text", "time"}) >= 3 for row in file.rows)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        lines = JsonLines(path)
        for row in lines:
            try:
                self.take(row, job)
            except (InvalidInput, Refused) as error:
                job.tally.skip("invalid line", f"Line {lines.number} of {lines.path}: {error}")
            yield lines.offset
        for number, reason, _ in lines.broken:
            job.tally.skip("invalid line", f"Line {number} of {lines.path} {reason}.")

    def take(self, row: Row, job: Job) -> None:
        if str(row.get("role")).lower() in _NOT_CONVERSATION:
            job.tally.skip("system or tool text")
        else:
            job.add(_observation(row), job.place())


class Exported(Plain):
    """An export keeps its ids and domains, so that importing it where it came from adds nothing."""

    name = "export"

    def recognises(self, file: FileSample) -> bool:
        return any({"id", "kind", "domain", "origin"} <= row.keys() for row in file.rows)

    def take(self, row: Row, job: Job) -> None:
        if not is_id(item := _label(row, "id")):
            raise InvalidInput(f"{item!r} is not a Lorebook id.")
        place = job.place(domain=check_domain(_label(row, "domain")))
        if row.get("kind") == "message":
            ref, host, branch = (_label(row, key) if row.get(key) else None for key in ("ref", "host", "branch"))
            files = tuple(map(str, row["files"])) if isinstance(row.get("files"), list) else ()
            message = replace(_observation(row), id=item, ref=ref, host=host, branch=branch, files=files)
            job.add(replace(message, provisional=bool(host and not ref)), place)
        elif row.get("kind") == "action":
            turn = within_setting(_turn_with_action(row, item), job.router.action_capture(""), job.tally)
            job.add_actions(HostTurn(_label(row, "host"), turn))
        elif row.get("origin") == "team":
            job.tally.skip("a team's record, which comes with `lorebook team sync`")
        elif row.get("kind") == "entry":
            origin = row["origin"] if row.get("origin") in ("user", "distilled") else "agent"
            type, subject = str(row.get("type")), str(row.get("subject") or "")
            body = entry_body(place.persona, place.domain, _text(row), type, subject, origin, _time(row))
            body |= {"status": row["status"]} if row.get("status") in STATUSES else {}
            body |= {"role": row["role"]} if row.get("role") in ROLES else {}
            body |= {"session": _label(row, "session")} if row.get("session") else {}
            body |= {"state": "candidate"} if row.get("state") == "candidate" else {}
            body |= {"until": _time({"time": row["until"]})} if row.get("until") else {}
            job.add_entries([(item, body)])
        elif row.get("origin") == "import":
            job.add_note(item, _label(row, "ref").removeprefix("imports/"), _text(row), _time(row), place, item)
        else:
            job.tally.skip("a note, which is restored with its persona's folder")


def _turn_with_action(row: Row, id: str) -> Turn:
    if row.get("type") not in ACTION_TYPES or row.get("status") not in ACTION_STATUSES:
        raise InvalidInput("the action has no known type or status.")
    action = Action(key=id, id=id, type=row["type"], status=row["status"], text=_text(row), time=(time := _time(row)))
    action.description, action.error = str(row.get("description") or ""), str(row.get("error") or "")
    action.exit = row["exit"] if type(row.get("exit")) is int and abs(row["exit"]) < 2**32 else None
    return Turn(_label(row, "ref"), _label(row, "session"), time, time, actions={id: action})


def _observation(row: Row) -> Observation:
    ref, session, time = _label(row, "id"), _label(row, "session"), _time(row)
    if (role := _ROLES.get(_label(row, "role").lower())) is None:
        raise InvalidInput(f'the role is {row["role"]!r}. Write "user" or "assistant", and put a name in "speaker".')
    text, speaker = _text(row), _label(row, "speaker") if row.get("speaker") else None
    id = derived_id("plain", session, ref, str(time))
    return Observation(
        id=id, origin="import", role=role, text=text, time=time, session=session, ref=ref, speaker=speaker
    )


def _label(row: Row, key: str) -> str:
    value = row.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or not (label := str(value).strip()):
        raise InvalidInput(f'"{key}" is missing. Give it as text.')
    return label if len(label) < 16 and label.isprintable() else clean(label)


def _text(row: Row) -> str:
    if not isinstance(text := row.get("text"), str):
        raise InvalidInput('"text" is missing. Give it as a string.')
    return text.replace("\r\n", "\n")


def _time(row: Row) -> int:
    try:
        return parse_time(row.get("time"))
    except (ValueError, OverflowError):
        shown = "missing" if row.get("time") is None else repr(row["time"])
        raise InvalidInput(
            f"the time is {shown}. Write it like 2026-03-01T09:30:00Z, or as seconds since 1970."
        ) from None
