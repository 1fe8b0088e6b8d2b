"""Finding the files that an import was pointed at, and reading each with the importer that knows it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lorebook import hosts
from lorebook.hosts.openclaw import history
from lorebook.importers.job import Importer, Job, Sniffed
from lorebook.importers.openclaw import OpenClaw
from lorebook.importers.plain import Exported, Plain
from lorebook.importers.transcripts import Transcripts
from lorebook.jsonl import JsonLines
from lorebook.model.errors import InvalidInput, NotFound
from lorebook.model.progress import Progress
from lorebook.model.turns import Tally

IMPORTERS: tuple[Importer, ...] = (Exported(), Plain(), *map(Transcripts, hosts.HOSTS), OpenClaw())

_SUFFIXES = re.compile(r"\.(ndjson|json|jsonl(\.(reset|deleted)\..+)?|sqlite)$", re.IGNORECASE)
_ACCEPTED = (
    "Lorebook imports the transcripts of Claude Code, Codex, Gemini CLI and OpenClaw, its own exports, and JSON Lines "
    'of {"id", "session", "role", "text", "time"}.'
)


@dataclass(frozen=True)
class ImportReport:
    """`files` counts by format, and `skipped` by reason."""

    files: dict[str, int]
    added: int
    updated: int
    already_there: int
    skipped: dict[str, int]
    warnings: list[str]


def import_paths(job: Job, paths: Sequence[Path], progress: Progress) -> ImportReport:
    # Every path is checked before the first write, so that a typing mistake changes nothing.
    files = {file: importer for path in paths for file, importer in _importable(path, job.tally).items()}
    sizes = {file: file.stat().st_size for file in files}
    done, total = 0, sum(sizes.values())
    for file, importer in files.items():
        for count, offset in enumerate(importer.read(file, job)):
            if count % 1000 == 0:
                progress("Reading", done + offset, total)
        done += sizes[file]
    job.flush()
    progress("Reading", total, total)
    tally = job.tally
    if tally.skipped["invalid line"] and not (tally.added or tally.updated or tally.already_there):
        raise InvalidInput(f"Nothing was imported. {tally.warnings[0]}")
    formats = Counter(importer.name for importer in files.values())
    return ImportReport(
        dict(formats), tally.added, tally.updated, tally.already_there, dict(tally.skipped), tally.warnings
    )


def recognised_files(folder: Path, tally: Tally) -> dict[Path, Importer]:
    """The files in and below a folder that some importer knows."""
    # Given a host's whole folder, leave its settings and credentials unread.
    for host in hosts.HOSTS:
        transcripts = hosts.transcript_folder(host)
        if transcripts.parent.resolve() == folder.resolve():
            folder = transcripts
    files = {}
    for file in history.files_in(folder) or sorted(folder.rglob("*")):
        if _SUFFIXES.search(file.name) and file.is_file():
            try:
                if importer := _importer_of(file):
                    files[file] = importer
                elif file.suffix.lower() in (".jsonl", ".ndjson"):
                    tally.skip("file in no known format", f"{file} is in no known format.")
            except OSError as error:
                tally.skip("unreadable file", f"{file} cannot be read: {error.strerror}.")
    return files


def _importable(path: Path, tally: Tally) -> dict[Path, Importer]:
    try:
        if path.is_dir():
            if files := recognised_files(path, tally):
                return files
            raise InvalidInput(f"Nothing in {path} can be imported. {_ACCEPTED}")
        if path.exists() and not path.is_file():
            raise InvalidInput(f"{path} is not a regular file. Save its contents to one, and import that.")
        if importer := _importer_of(path):
            return {path: importer}
    except FileNotFoundError:
        raise NotFound(f"There is no file or folder {path}. Check the path.") from None
    except OSError as error:
        raise InvalidInput(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None
    lines = JsonLines(path)
    if next(iter(lines), None) is None and lines.broken:
        number, reason, _ = lines.broken[0]
        raise InvalidInput(f"Line {number} of {path} {reason}. {_ACCEPTED}")
    raise InvalidInput(f"{path} is {'not in a known format' if lines.number else 'empty'}. {_ACCEPTED}")


def _importer_of(file: Path) -> Importer | None:
    sniffed = Sniffed(file)
    return next((importer for importer in IMPORTERS if importer.recognises(sniffed)), None)
