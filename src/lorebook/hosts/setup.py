"""Installing, uninstalling, launching and checking a host. Its `wiring` module plans; this one acts."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from lorebook.base.errors import NotFound, Refused
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import HOSTS, commands, wiring
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.file_changes import Receipt, apply, back_up, pending, require_writable


@dataclass(frozen=True)
class ChangedFile:
    path: Path
    action: str
    """`create`, `edit` or `delete`."""
    summary: str


@dataclass(frozen=True)
class Report:
    """What an install or an uninstall changed or, in a dry run, would change."""

    host: str
    dry_run: bool
    changed: list[ChangedFile]
    backup: Path | None
    notices: list[str]


def is_present(host: str) -> bool:
    return wiring(host).folder().is_dir() or shutil.which(host) is not None


def install(home: Home, host: str, *, dry_run: bool = False) -> Report:
    plans = wiring(host)
    changes = pending(plans.install(home))
    notices = [f"{finding.detail} {finding.fix}" for finding in plans.obstacles(home)]
    report = Report(host, dry_run, _describe(changes), None, notices)
    if dry_run or not changes:
        return report
    require_writable(changes)
    backup = back_up(home, host, changes)
    receipt = Receipt(home, host)
    receipt.note_folders(changes)
    receipt.note_files(changes, backup, wired=[change.path for change in pending(plans.uninstall(home))])
    receipt.save()
    apply(changes)
    return replace(report, backup=backup)


def uninstall(home: Home, host: str, *, dry_run: bool = False) -> Report:
    removals = pending(wiring(host).uninstall(home))
    receipt = Receipt(home, host)
    changes = [receipt.restoring(removal) for removal in removals]
    report = Report(host, dry_run, _describe(changes), None, [])
    if dry_run:
        return report
    require_writable(changes)
    # A launch's briefing is memory, and no erasure would find a copy of it.
    briefings = set(wiring(host).briefings(home))
    backup = back_up(home, host, [change for change in changes if change.path not in briefings])
    apply(changes)
    receipt.close()
    return replace(report, backup=backup)


def utility(host: str, arguments: Sequence[str]) -> Launch | None:
    """The launch of a subcommand that holds no conversation, and so runs untouched."""
    plans = wiring(host)
    if shutil.which(host) is None:
        raise NotFound(f"There is no `{host}` on PATH. Install {HOSTS[host]} first.")
    return Launch([host, *arguments]) if arguments and arguments[0] in plans.UTILITIES else None


def prepare_launch(home: Home, host: str, persona: str, domain: str, briefing: str, arguments: Sequence[str]) -> Launch:
    plans = wiring(host)
    # Its hooks would run too, and take this session's turns into the other memory.
    if (installed := plans.installed_hook()) not in (None, commands.hook_command(home, host)):
        raise Refused(
            f"{HOSTS[host]} is installed with another Lorebook or another home: it runs `{installed}`. "
            f"Run `lorebook install {host}` to replace that, or `lorebook uninstall {host}`."
        )
    name = sha256(repr((home.root, persona, domain)).encode()).hexdigest()[:16]
    launch = plans.launch(home, name, briefing, arguments)
    receipt = Receipt(home, host)
    receipt.note_folders(change for change in launch.changes if change.path.is_relative_to(plans.folder()))
    receipt.save()
    apply(launch.changes)
    return replace(launch, environment={"LOREBOOK_HOME": home.root, "LOREBOOK_PERSONA": persona, **launch.environment})


def check(home: Home, host: str) -> list[Finding]:
    """Findings on a host's installation; none if the host is not on this machine."""
    if not is_present(host):
        return []
    plans = wiring(host)
    fix = f"Run `lorebook install {host}`."
    hook = plans.installed_hook()
    if hook is None:
        return [Finding(host, "warning", f"The plain `{host}` command has no memory.", fix)]
    executable = shlex.split(hook)[0]
    if not os.access(executable, os.X_OK):
        return [Finding(host, "fault", f"{HOSTS[host]} calls {executable}, which is gone.", fix)]
    findings = [
        Finding(host, "fault", f"Missing or out of date in {change.path}: {change.summary}.", fix)
        for change in pending(plans.install(home))
    ] + plans.obstacles(home)
    return findings or [Finding(host, "ok", f"{HOSTS[host]} has the hooks, the tools and the skill.")]


def _describe(changes: Sequence[Change]) -> list[ChangedFile]:
    def action(change: Change) -> str:
        if change.content is None:
            return "delete"
        return "edit" if change.path.exists() else "create"

    return [ChangedFile(change.path, action(change), change.summary) for change in changes]
