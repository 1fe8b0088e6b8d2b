"""Finding what an import was pointed at, and the importer that knows each part."""

import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.base import limits
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.jsonl import JsonLines
from lorebook.base.values.formatting import listed
from lorebook.base.values.turns import Tally
from lorebook.capture.importers import archives, markdown, predecessors, relic
from lorebook.capture.importers.claude_mem import ClaudeMem
from lorebook.capture.importers.conversation_stores import MemoryCore, MemOS, RepositoryMemory
from lorebook.capture.importers.crystal import Crystal
from lorebook.capture.importers.engram import Engram
from lorebook.capture.importers.engram.workspace import is_workspace
from lorebook.capture.importers.exports import Export, check_parts
from lorebook.capture.importers.job import SQLITE, ZIP, FileSample, Importer
from lorebook.capture.importers.plain import Exported, Plain
from lorebook.capture.importers.reclaw import Reclaw, is_projection
from lorebook.capture.importers.transcripts import HostHistory

_HISTORIES = [host.history for host in hosts.every("history")]

IMPORTERS: tuple[Importer, ...] = (
    Engram(),
    relic.Relic(),
    markdown.Markdown(),
    *map(Export, hosts.VENDORS),
    Exported(),
    Plain(),
    *map(HostHistory, hosts.every("history")),
    Reclaw(),
    ClaudeMem(),
    Crystal(),
    RepositoryMemory(),
    MemOS(),
    MemoryCore(),
)

ACCEPTED = (
    f"Lorebook imports the transcripts of {listed(history.host.title for history in _HISTORIES)}; the exports of "
    "ChatGPT, Claude.ai and Grok; Markdown notes; the data of claude-mem, "
    "Relic, Engram, Reclaw, Memory Crystal, "
    "Repository Memory, MemOS Local and MemoryCore; its own exports; and JSON Lines of "
    '{"id", "session", "role", "text", "time"}.'
)
_GZIP = b"\x1f\x8b"
_PLAIN_TEXT = (".txt", ".text", ".org", ".rst", ".mdx")
_HIDDEN_DATA = (".relic", *(history.hidden_folder for history in _HISTORIES))
_SUFFIXES = re.compile(r"(?i)\.(ndjson|json|jsonl(\.zst|\.(reset|deleted)\..+)?|sqlite3?|db|zip|md|markdown)$")


def importable(path: Path, tally: Tally) -> dict[Path, Importer]:
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InvalidInput(f"{path} is not a regular file. Save its contents to one, and import that.")
        if path.is_dir():
            found = _recognised(paths := list(_candidates(path, tally)), tally)
            _note_other_documents(found, tally)
        else:
            paths, found = [path], {path: importer} if (importer := _importer_of(path)) else {}
        archived = (file for file in paths if file.suffix.lower() in (".json", ".zip"))
        advice = check_parts([file for file in archived if file in found or "manifest" in file.name], tally)
        _note_data_beside_chats(path, tally)
        _note_enclosing_workspace(path, tally)
    except FileNotFoundError:
        raise NotFound(f"There is no file or folder {path}. Check the path.") from None
    except OSError as error:
        raise InvalidInput(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None
    if found:
        return found
    raise InvalidInput(advice or f"{_why_not_importable(path)}. {ACCEPTED}")


def recognised_files(folder: Path, tally: Tally) -> dict[Path, Importer]:
    """What some importer knows, in and below a folder."""
    return _recognised(list(_candidates(folder, tally)), tally)


def _candidates(folder: Path, tally: Tally) -> Iterator[Path]:
    if in_hosts := [files for history in _HISTORIES if (files := history.files_in(folder)) is not None]:
        yield from dict.fromkeys(file for files in in_hosts for file in files)
    elif _importer_of(folder):
        yield folder
    elif files := markdown.in_workspace(folder, tally):
        yield from files
    elif folder.is_dir():
        for path in (*relic.configured_persona_folders(folder), *filter(_is_worth_a_look, sorted(folder.iterdir()))):
            yield from _candidates(path, tally) if path.is_dir() else [path]


def _is_worth_a_look(path: Path) -> bool:
    if path.name.startswith(".") and path.name not in _HIDDEN_DATA:
        return False
    if not path.is_dir():
        return bool(_SUFFIXES.search(path.name)) and not archives.is_excluded(path.name)
    return not (path.is_symlink() or path.name in ("node_modules", "__MACOSX") or is_projection(path))


def _recognised(paths: list[Path], tally: Tally) -> dict[Path, Importer]:
    found = {}
    for path in paths:
        try:
            if (path.is_file() or path.is_dir()) and (importer := _importer_of(path)):
                found[path] = importer
            elif path.suffix.lower() in (".jsonl", ".ndjson"):
                tally.skip("file in no known format", f"{path} is in no known format.")
        except OSError as error:
            tally.skip("unreadable file", f"{path} cannot be read: {error.strerror}.")
        except InvalidInput as error:
            tally.skip("unreadable file", str(error))
    return found


def _note_data_beside_chats(folder: Path, tally: Tally) -> None:
    """The folder of a host that serves chats also has its agents' workspaces, and the data of other memory plugins."""
    for host in hosts.every("chats"):
        if host.history.files_in(folder):
            for other in sorted({*folder.glob("workspace*"), *(data for _, data in predecessors.plugin_data(folder))}):
                tally.warn(f"Only {host.title}'s sessions are read. `lorebook import {other}` imports that too.")


def _note_enclosing_workspace(path: Path, tally: Tally) -> None:
    for folder in (path.absolute(), *path.absolute().parents):
        if folder.name in ("memory", "life") and is_workspace(folder.parent):
            tally.warn(
                f"{path} is part of an Engram workspace, and is read as plain Markdown. "
                f"`lorebook import {folder.parent}` gives each chat its own notes, and reads the graph."
            )


def _note_other_documents(found: dict[Path, Importer], tally: Tally) -> None:
    """Whoever imports a folder of notes would take these to have come along."""
    for folder in sorted({path.parent for path, importer in found.items() if isinstance(importer, markdown.Markdown)}):
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in _PLAIN_TEXT and not path.name.startswith("."):
                tally.skip("text that is not Markdown", f"{path} is left out. To import it, give it the ending .md.")


def _importer_of(path: Path) -> Importer | None:
    sniffed = FileSample(path)
    return next((importer for importer in IMPORTERS if importer.recognises(sniffed)), None)


def _why_not_importable(path: Path) -> str:
    if path.is_dir():
        return f"Nothing in {path} can be imported"
    if not (head := (file := FileSample(path)).head).strip():
        return f"{path} is empty"
    if head.startswith(_GZIP):
        return f"{path} is compressed with gzip, and has to be unpacked first"
    if path.suffix.lower() in _PLAIN_TEXT:
        return f"{path} is not in a known format. To keep it as a note, give it the ending .md"
    is_lines = path.suffix.lower() in (".json", ".jsonl", ".ndjson") and not head.startswith((ZIP, SQLITE))
    is_lines |= head.lstrip().startswith((b"{", b"["))
    if is_lines and file.is_one_long_line:
        return f"{path} is not a known export, and seems to be one line of over {limits.LINE_BYTES // 10**6} MB"
    if is_lines and next(iter(lines := JsonLines(path)), None) is None and lines.broken:
        number, reason, _ = lines.broken[0]
        return f"Line {number} of {path} {reason}"
    return f"{path} is not in a known format"
