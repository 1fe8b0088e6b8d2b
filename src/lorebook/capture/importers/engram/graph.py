"""Engram's knowledge graph with its history: the assertions of version 3, and the facts in the older `items.json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import limits, times
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id, former_id, slug
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.redaction import clean
from lorebook.base.values.views import View
from lorebook.capture.importers.engram.workspace import Workspace
from lorebook.capture.importers.folders import json_object
from lorebook.capture.importers.job import Job
from lorebook.capture.routing import Place
from lorebook.store.kinds.declarations import PREDICATE_REGISTERED, SUBJECT_DESCRIBED
from lorebook.store.kinds.entries import ENTRY_JUDGED, EntryBody
from lorebook.store.log.events import Draft
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.memory.entries import entry_body, judged
from lorebook.store.memory.predicates import predicates

_SCHEMA = "engram.kg-assertion.v3-mvp"
_ENTRY_TYPES = {"preference": "preference", "decision": "decision", "milestone": "event"}
_SUBJECT_TYPES = {"people": "person", "projects": "project", "systems": "system"}
_INVALID = "invalid fact or assertion"


@dataclass(frozen=True)
class _Statement:
    """An assertion or a fact. `ended` is when it stopped holding, and `successor` is the id of what replaced it."""

    id: str
    entity: str
    body: EntryBody
    ended: int | None
    successor: str | None


def read(workspace: Workspace, job: Job) -> list[Path]:
    """Returns the files that it dealt with."""
    root, place = workspace.root, workspace.personal
    assertion_files, fact_files = (
        sorted(root.glob("life/v3/assertions/*.json")),
        sorted(root.glob("life/**/items.json")),
    )
    # Engram plans each change in its journal, and finishes an interrupted one before it next reads.
    assertions = {file: json_object(file) for file in assertion_files} | dict(_interrupted_writes(root))
    entities = {file: file.parent.relative_to(root / "life").as_posix() for file in fact_files}
    subjects = _subjects([*entities.values(), *(str(row.get("entityId")) for row in assertions.values())])
    statements = []
    for file, row in assertions.items():
        try:
            statements.append(_assertion(row, subjects, place))
        except (InvalidInput, *WRONG_SHAPE):
            job.tally.skip(_INVALID, f"{file} is not an assertion of the schema {_SCHEMA}.")
    for file, entity in entities.items():
        statements += _facts(file, entity, subjects[entity], place, job)
    _record({statement.id: statement for statement in statements}, place, job)
    return [*assertion_files, *fact_files]


def _interrupted_writes(root: Path) -> Iterator[tuple[Path, Row]]:
    for operation in map(json_object, sorted(root.glob("memory-state/kg-v3/operations/*.json"))):
        if operation.get("status") in ("prepared", "store_committed"):
            for row in (operation.get("assertionAfter"), operation.get("previousAfter")):
                if isinstance(row, dict):
                    yield root / f"life/v3/assertions/{row.get('id')}.json", row


def _subjects(entities: list[str]) -> dict[str, str]:
    """`people/alice` is `alice`, unless there is also a `projects/alice`."""
    namesakes = defaultdict(set)
    for entity in entities:
        namesakes[_short_name(entity)].add(entity)
    return {entity: name if len(same) == 1 else slug(entity) for name, same in namesakes.items() for entity in same}


def _short_name(entity: str) -> str:
    return slug(entity.rpartition("/")[2])


def _assertion(row: Row, subjects: dict[str, str], place: Place) -> _Statement:
    if row["schema"] != _SCHEMA:
        raise ValueError(row["schema"])
    entity, life, value = row["entityId"], row["lifecycle"], row["object"]["value"]
    if row["object"]["type"] == "entity-ref":
        value = subjects.get(value) or _short_name(value)
    value = " ".join(clean(value if isinstance(value, str) else json.dumps(value)).split())
    predicate = slug(re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", clean(row["predicate"]))).replace("-", "_")
    text = f"{subjects[entity]} {predicate.replace('_', ' ')}: {value}"
    type, time = _ENTRY_TYPES.get(row["kind"], "fact"), times.parse_time(row["createdAt"])
    body = entry_body(place.persona, place.domain, text, type, subjects[entity], "import", time)
    body["ref"] = clean(row["id"])
    body["extra"] = clean(json.dumps({key: row.get(key) for key in ("entityId", "kind", "scope", "provenance")}))
    # Engram's values can be longer than ours. Such a one is kept whole, as an entry outside the graph.
    if predicate and 0 < len(value) <= limits.VALUE_CHARACTERS:
        body |= {"predicate": predicate, "value": value}
    ended = None if life["status"] == "active" else times.parse_time(life["changedAt"])
    successor = former_id(life["supersededById"]) if life.get("supersededById") else None
    return _Statement(former_id(row["id"]), entity, body, ended, successor)


def _facts(file: Path, entity: str, subject: str, place: Place, job: Job) -> Iterator[_Statement]:
    if not isinstance(rows := json_object(file).get("facts"), list):
        job.tally.skip("unreadable file", f"{file} is not JSON with a list of facts.")
        return

    def id_of(row: Row) -> str:
        # Facts are only numbered, so two workspaces have the same ids for different words.
        return derived_id("engram fact", place.persona, _short_name(entity), str(row.get("id")), str(row.get("fact")))

    ids = {str(row.get("id")): id_of(row) for row in rows if isinstance(row, dict)}
    for number, row in enumerate(rows, 1):
        try:
            type, time = _ENTRY_TYPES.get(row.get("category"), "fact"), _time_of_fact(row, file)
            body = entry_body(place.persona, place.domain, row["fact"], type, subject, "import", time)
        except (InvalidInput, *WRONG_SHAPE):
            job.tally.skip(_INVALID, f"Fact {number} of {file} has no text, or too much.")
            continue
        body["ref"] = clean(str(row.get("id", number)))
        body["extra"] = clean(json.dumps({key: row[key] for key in row if key not in ("id", "fact")}))
        # A fact does not say when it ended. That is known only from its successor.
        ended = time if row.get("status") == "superseded" else None
        yield _Statement(id_of(row), entity, body, ended, ids.get(row.get("supersededBy") and str(row["supersededBy"])))


def _time_of_fact(row: Row, file: Path) -> int:
    for key in ("timestamp", "source"):
        with suppress(*WRONG_SHAPE):
            return times.parse_time(f"{row[key]}T12:00" if len(row[key]) == len("2026-03-01") else row[key])
    return times.modified(file)


def _record(statements: dict[str, _Statement], place: Place, job: Job) -> None:
    ended = {id: statement for id, statement in statements.items() if statement.ended is not None}
    for id, statement in ended.items():
        if successor := statements.get(statement.successor or ""):
            successor.body.setdefault("replaces", []).append(id)
    for earlier in filter(None, map(job.stored, statements)):
        if earlier.text and earlier.persona != place.persona:
            job.tally.warn(f"The persona {earlier.persona} has these assertions. To move them, first undo that import.")
    new = job.add_entries([(id, statement.body) for id, statement in statements.items()])
    with job.write() as drafts:
        # What no successor has ended is retracted, also if an earlier import brought it while it held.
        retracted = [
            id for id in ended if (row := job.stored(id)) and row.state == "active" and not _is_judged(id, job)
        ]
        drafts += (judged(id, "retracted", ended[id].ended) for id in retracted)
        drafts += _vocabulary([statements[id] for id in new], place, job)
    job.tally.updated += len(set(retracted).difference(new))


def _is_judged(entry: str, job: Job) -> bool:
    """Whether the user has given a verdict on an entry here, which an import does not overrule."""
    events = job.store.log.history(entry)
    return any(event.kind == ENTRY_JUDGED and "job" not in (event.body or {}) for event in events)


def _vocabulary(statements: list[_Statement], place: Place, job: Job) -> Iterator[Draft]:
    """Declare the predicates and the types of subjects that are new here. In Engram a predicate has one value."""
    database, persona, domain = job.store.database, place.persona, place.domain
    used = {predicate for statement in statements if (predicate := statement.body.get("predicate"))}
    for name in sorted(used.difference(predicates(database, View.of(persona, domain)))):
        yield declare(PREDICATE_REGISTERED, persona, domain, name, "one")
    types = {
        subject: _SUBJECT_TYPES[folder]
        for statement in statements
        for folder in statement.entity.split("/")[:-1]
        if folder in _SUBJECT_TYPES and (subject := statement.body.get("subject"))
    }
    for name in sorted(types.keys() - {row.name for row in declared(database, persona, [domain], SUBJECT_DESCRIBED)}):
        yield declare(SUBJECT_DESCRIBED, persona, domain, name, types[name])
