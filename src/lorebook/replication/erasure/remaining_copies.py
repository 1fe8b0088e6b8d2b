"""Naming the places that an erasure does not clean."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook import hosts
from lorebook.base.files import text_if_any
from lorebook.core import Core
from lorebook.personas import generated_blocks
from lorebook.personas.secret_lines import without_lines
from lorebook.replication.backups import saving
from lorebook.replication.erasure.planning import Plan


def unrecorded(core: Core, found: Plan, cuts: dict[Path, list[str]], named: set[Path]) -> Iterator[str]:
    """The personas' files that go on saying it where the log does not see, as in private text."""
    for file in sorted({*core.personas.folder.glob("*/**/*.md"), *core.personas.folder.glob("*/.undo/*.txt")} - named):
        with suppress(OSError):
            rest = without_lines(generated_blocks.users_own(text_if_any(file)), cuts.get(file, []).__contains__)
            if found.echoes.are_in(rest):
                yield f"{file}, in a part that is not recorded"


def elsewhere(core: Core, found: Plan, *, changes_files: bool) -> Iterator[str]:
    messages = [one for one in found.items if one.kind == "message"]
    for host, title in hosts.HOSTS.items():
        # Gemini CLI names a transcript after the start of its session's id.
        if sessions := {one.session[:8] for one in found.items if one.session and one.host in (host, None)}:
            folder = hosts.transcript_folder(host)
            files = [file for file in sorted(folder.rglob("*.json*")) if any(one in file.name for one in sessions)]
            yield from [f"{title}'s transcript {file}" for file in files] or (
                [f"{title}'s transcript, if it has one"] * any(one.host == host for one in messages)
            )
    if any(one.host == hosts.OPENCLAW for one in messages):
        yield "OpenClaw's own sessions, and whatever was synced to its workspace"
    if (changes_files or any(one.is_file for one in found.items)) and any(Path(core.home.path("workspaces")).glob("*")):
        yield "OpenClaw's workspace, until `lorebook claw sync`, which puts a deleted note into the trash"
    if any(one.host not in hosts.EVERY_HOST for one in messages):
        yield "the file that the messages were imported from"
    if any(one.kind == "note" and not one.is_file for one in found.items):
        yield "the file that each note was imported from"
    yield from (f"the backup {path}" for path in saving.elsewhere(core.home) if Path(path).exists())
    for file in sorted(Path(core.home.path("trash")).rglob("*")):
        if file.is_file() and (file.name.startswith("damaged-log") or found.echoes.are_in(text_if_any(file))):
            yield f"{file}, in the trash"
    if any(Path(core.home.path("remotes")).glob("*")):
        yield "the remotes and your other machines, until each has synced"
    if any(one.domain.startswith("team:") for one in found.items):
        yield "the team's repository, and its members"
    yield "any export that you saved, and whatever a model's vendor keeps"
