"""Reading a bundle or a team's repository: our own, or Repository Memory's."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lorebook.base import limits
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.files import read_text
from lorebook.base.ids import derived_id, slug
from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.replication.team import files
from lorebook.replication.team.records import TYPES, Shared, validate

Fields = dict[str, Any]

_THEIR_FOLDER = "knowledge/team-memory"
_ACCEPTED = "Give a bundle from `lorebook team export` or from Repository Memory, or the repository of either."


def read(path: Path, warnings: list[str]) -> Iterator[Shared]:
    if (path / files.FOLDER).is_dir():
        yield from files.read_folder(path, warnings)
        return
    for number, fields in enumerate(_repository_memory_folder(path, warnings) if path.is_dir() else _bundle(path), 1):
        try:
            yield validate(fields, f"Item {number} of {path}")
        except InvalidInput as error:
            warnings.append(str(error))


def _bundle(path: Path) -> list[object]:
    if not path.is_file():
        raise NotFound(f"There is no file or folder {path}. Check the path.")
    if path.stat().st_size > limits.JSON_FILE_BYTES:
        raise InvalidInput(f"{path} is over {limits.JSON_FILE_BYTES // limits.MIB} MiB. {_ACCEPTED}")
    with suppress(*WRONG_SHAPE):
        bundle = json.loads(read_text(path))
        if bundle["kind"] == files.BUNDLE:
            return files.items_of(bundle)
        if bundle["kind"] == "repository-memory-team-bundle":
            replaced = {row.get("supersedes") for row in bundle["records"]}
            records = (item for row in bundle["records"] for item in _record(row, is_replaced=row["id"] in replaced))
            return [*records, *map(_feedback, bundle.get("feedback") or ())]
    raise InvalidInput(f"{path} is damaged, or is not a bundle. {_ACCEPTED}")


def _repository_memory_folder(path: Path, warnings: list[str]) -> Iterator[Fields]:
    if not (folder := path / _THEIR_FOLDER).is_dir():
        raise InvalidInput(f"{path} is not a team's repository. {_ACCEPTED}")
    for file in sorted(folder.glob("*/*/*.md")):
        try:
            fields, text = files.parsed(file, path)
        except (InvalidInput, OSError) as error:
            warnings.append(str(error))
            continue
        title, content = re.match(r"# *(.*)", text), re.search(r"(?s)## Content\n(.*?)(?:\n## Evidence\n|\Z)", text)
        cited = re.findall(r"(?m)^ *- *\"?(repository=.*?)\"?$", read_text(file, lenient=True))
        row = fields | {
            "id": fields.get("source_memory_id") or fields.get("id"),
            "memory_type": fields.get("kind"),
            "title": title and title[1],
            "content": content[1].strip() if content else text,
            "author_agent": fields.get("agent_id"),
            "valid_from": fields.get("observed_at"),
            "activated_at": fields.get("accepted_at"),
            "provenance": {"citations": [dict(re.findall(r"\b(\w+)=([^;]*)", line)) for line in dict.fromkeys(cited)]},
        }
        yield from _record(row, is_replaced=False)


def _record(row: Fields, *, is_replaced: bool) -> Iterator[Fields]:
    """A row as a record, and the reviews that give it the row's status. Revisions add nothing to those."""
    id, start = _id(row["id"]), row.get("valid_from") or row.get("created_at")
    provenance = json.loads(row["provenance"]) if isinstance(row.get("provenance"), str) else row.get("provenance")
    yield {
        "id": id,
        "type": row.get("memory_type") if row.get("memory_type") in TYPES else "fact",
        "author": _name(row.get("author_agent")),
        "confidence": row.get("confidence", 0.5),
        "valid_from": start,
        "valid_until": row.get("valid_until"),
        "citations": list(map(_citation, (provenance or {}).get("citations") or ())),
        "supersedes": row.get("supersedes") and _id(row["supersedes"]),
        "text": ": ".join(filter(None, (row.get("title"), row.get("content")))),
    }
    review = {"record": id, "by": _name(row.get("reviewed_by")), "time": row.get("activated_at") or start}
    if row.get("status") in ("active", "accepted", "superseded", "stale"):
        yield review | {"id": derived_id(id, "activate"), "verdict": "activate"}
    if row.get("status") in ("superseded", "stale") and not is_replaced:
        yield review | {"id": derived_id(id, "wrong"), "verdict": "wrong", "text": "Retired in Repository Memory."}


def _feedback(row: Fields) -> Fields:
    review = {"id": _id(row["feedback_id"]), "record": _id(row["memory_id"]), "verdict": row["rating"]}
    note = (row.get("note") or "")[: limits.TEAM_LINE_CHARACTERS]
    return review | {"by": _name(row.get("agent")), "time": row["created_at"], "text": note}


def _citation(cited: object) -> str:
    if not isinstance(cited, dict):
        return str(cited)
    get = cited.get
    return f"{get('repository')}@{str(get('commit'))[:12]}:{get('path')}:{get('line_start')}-{get('line_end')}"


def _id(foreign: object) -> str:
    return derived_id("repository-memory", str(foreign))


def _name(foreign: object) -> str:
    return slug(str(foreign or ""))[:64] or "unknown"
