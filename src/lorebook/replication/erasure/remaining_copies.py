"""Naming the places that an erasure does not clean."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook import hosts
from lorebook.base.files import read_text_or_empty
from lorebook.core import Core
from lorebook.personas import generated_blocks
from lorebook.personas.secret_lines import without_lines
from lorebook.replication.backups import saving
from lorebook.replication.erasure import text_copies
from lorebook.replication.erasure.planning import Plan


def unrecorded(core: Core, found: Plan, cuts: dict[Path, list[str]], named: set[Path]) -> Iterator[str]:
    """The personas' files that repeat the erased text in a part that is not recorded, such as private text."""
    for file in sorted({*core.personas.folder.glob("*/**/*.md"), *core.personas.folder.glob("*/.undo/*.txt")} - named):
        with suppress(OSError):
            rest = without_lines(generated_blocks.user_text(read_text_or_empty(file)), cuts.get(file, []).__contains__)
            if found.matcher.matches(rest):
                yield f"{file}, in a part that is not recorded"


def elsewhere(core: Core, found: Plan, *, changes_files: bool) -> Iterator[str]:
    message_hosts = {item.host for item in found.items if item.kind == "message"}
    for host in hosts.every():
        sessions = {item.session for item in found.items if item.session and item.host in (host.name, None)}
        if sessions and (files := host.history.copies_of(sessions)):
            yield from (f"{host.title}'s transcript {file}" for file in files)
        elif host.name in message_hosts:
            yield host.history.description
    touches_files = changes_files or any(item.is_file for item in found.items)
    if touches_files and any(Path(core.home.path("workspaces")).glob("*")):
        for host in hosts.every("chats"):
            yield f"{host.title}'s workspace, until `lorebook claw sync`"
    if not message_hosts.issubset(hosts.NAMES):
        yield "the file that the messages were imported from"
    if any(item.kind == "note" and not item.is_file for item in found.items):
        yield "the file that each note was imported from"
    yield from (f"the backup {path}" for path in saving.external_backups(core.home) if Path(path).exists())
    cleaned = set(text_copies.files(core))
    for file in sorted(Path(core.home.path("trash")).rglob("*")):
        if (
            file.is_file()
            and file not in cleaned
            and (file.name.startswith("damaged-log") or found.matcher.matches(read_text_or_empty(file)))
        ):
            yield f"{file}, in the trash"
    if any(Path(core.home.path("remotes")).glob("*")):
        yield "the remotes and your other machines, until each has synced"
    if any(item.domain.startswith("team:") for item in found.items):
        yield "the team's repository, and its members"
    yield "any export that you saved, and whatever a model's vendor keeps"
