"""A team's folder in a Git repository, and its bundles.

Each record and each review is a file of its own that is never changed or moved, so two branches cannot conflict.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lorebook.base import limits, paths, system
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.files import read_text, read_text_or_empty, write_atomically
from lorebook.base.ids import slug
from lorebook.replication.team.records import Record, Shared, validate

FOLDER = "lorebook-team"
BUNDLE = "lorebook-team-bundle"
_FORMAT = 1
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_README = """\
Lorebook keeps this team's memory here. Join it with `lorebook team join .` at the top of the repository.

- `inbox/AUTHOR/` has one file for each record. A record is a candidate until somebody activates it.
- `reviews/RECORD/` has one file for each activation, rejection or piece of feedback.

Files are only ever added. To change a record, run `lorebook team supersede`.
"""


def create(repository: Path, name: str) -> None:
    if not repository.is_dir():
        raise NotFound(f"There is no folder {repository}. Clone or make the team's repository first.")
    if not (repository / FOLDER / "README.md").exists():
        _write(repository, "README.md", _rendered({"team": name, "format": _FORMAT}, _README.strip()))
    elif (other := name_in(repository)) != name:
        raise Refused(
            f"{repository} already belongs to the team {other}. Run `lorebook team join`, or choose another folder."
        )


def name_in(repository: Path) -> str:
    if not (found := _FRONT_MATTER.fullmatch(read_text_or_empty(repository / FOLDER / "README.md"))):
        raise NotFound(f"{repository} has no {FOLDER}/README.md. Pull it, or run `lorebook team configure`.")
    if (fields := _fields(found[1])).get("format") != _FORMAT:
        raise Refused(f"{repository / FOLDER} is in another format. Upgrade Lorebook to use it.")
    return slug(str(fields.get("team")))


def read_folder(repository: Path, warnings: list[str]) -> Iterator[Shared]:
    folder = repository / FOLDER
    for file in sorted((*folder.glob("inbox/*/*.md"), *folder.glob("reviews/*/*.md"))):
        try:
            fields, text = parsed(file, repository)
            yield validate(fields | {"text": text}, str(file))
        except (InvalidInput, OSError) as error:
            warnings.append(str(error))


def missing(repository: Path, shared: Iterable[Shared]) -> dict[str, Shared]:
    """Return the records and reviews that have no file yet, by their paths in the team's folder."""
    there = {file.stem for file in (repository / FOLDER).glob("*/*/*.md")}
    absent = [item for item in shared if item.id not in there]
    return {_path_of(item): item for item in absent}


def _path_of(item: Shared) -> str:
    # One folder that Windows forbids would keep everybody there from checking the repository out.
    folder = f"inbox/{paths.escape_device(item.author)}" if isinstance(item, Record) else f"reviews/{item.record}"
    return f"{folder}/{item.id}.md"


def write_folder(repository: Path, files: dict[str, Shared]) -> None:
    for path, item in files.items():
        fields = item.model_dump(mode="json", exclude={"text"}, exclude_none=True)
        _write(repository, path, _rendered(fields, item.text))


def bundle(team: str, shared: Iterable[Shared]) -> bytes:
    items = [item.model_dump(mode="json") for item in shared]
    fields = {"kind": BUNDLE, "format": _FORMAT, "team": team, "items": items}
    return json.dumps(fields, indent=2, ensure_ascii=False).encode()


def items_of(bundle: dict[str, Any]) -> list[object]:
    if bundle.get("format") != _FORMAT or not isinstance(bundle.get("items"), list):
        raise Refused("The bundle is in another format. Upgrade Lorebook to read it.")
    return list(bundle["items"])


def parsed(file: Path, repository: Path) -> tuple[dict[str, Any], str]:
    """A file's front matter, and the text after it."""
    if not (file.is_file() and file.resolve().is_relative_to(repository.resolve())):
        raise InvalidInput(f"{file} leads out of the repository. Remove it.")
    if file.stat().st_size > limits.TEAM_FILE_BYTES:
        raise InvalidInput(f"{file} is over {limits.TEAM_FILE_BYTES // 1000} KB. Shorten or remove it.")
    if not (found := _FRONT_MATTER.fullmatch(read_text(file, lenient=True))):
        raise InvalidInput(f"{file} does not begin with fields between two lines of ---. Correct or remove it.")
    return _fields(found[1]), found[2].strip()


def _fields(front_matter: str) -> dict[str, Any]:
    """The part of YAML that is one key on each line, with a JSON value or bare text."""
    fields: dict[str, Any] = {}
    for key, value in re.findall(r"(?m)^[ \t]*(\w+):(.*)", front_matter):
        fields[key] = value.strip(" \t")
        with suppress(ValueError, RecursionError):
            fields[key] = json.loads(value)
    return fields


def _rendered(fields: dict[str, Any], text: str) -> str:
    lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{lines}---\n" + f"\n{text}\n" * bool(text)


def _write(repository: Path, path: str, text: str) -> None:
    file = repository / FOLDER / path
    if file.resolve() != repository.resolve() / FOLDER / path:
        raise Refused(f"{file} is reached through a symbolic link. Remove that from the repository.")
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text.encode())
    system.share(file)
