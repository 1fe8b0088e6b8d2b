"""Installing, uninstalling, launching and checking a host. The host's own modules plan, and this one acts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from lorebook.base import programs
from lorebook.base.errors import NotFound, Refused
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, hook_lines, skill
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.file_changes import Receipt, apply, back_up, pending, require_writable
from lorebook.hosts.host import Host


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


def is_present(host: Host) -> bool:
    return host.wiring.folder().is_dir() or is_on_path(host)


def is_on_path(host: Host) -> bool:
    return programs.find(host.program) is not None


def install(home: Home, host: Host, *, dry_run: bool = False) -> Report:
    changes = pending(host.wiring.install(home))
    notices = [f"{finding.detail} {finding.fix}" for finding in host.wiring.obstacles(home)]
    report = Report(host.name, dry_run, list(map(_describe, changes)), None, notices)
    if dry_run or not changes:
        return report
    require_writable(changes)
    backup = back_up(home, host.name, changes)
    receipt = Receipt(home, host.name)
    receipt.note_folders(changes)
    receipt.note_files(changes, backup, wired=[change.path for change in pending(host.wiring.uninstall(home))])
    receipt.save()
    apply(changes)
    return replace(report, backup=backup)


def uninstall(home: Home, host: Host, *, dry_run: bool = False) -> Report:
    removals = pending(host.wiring.uninstall(home))
    receipt = Receipt(home, host.name)
    changes = [receipt.restoring(removal) for removal in removals]
    report = Report(host.name, dry_run, list(map(_describe, changes)), None, [])
    if dry_run:
        return report
    require_writable(changes)
    # A launch's briefing is memory, and no erasure would find a copy of it.
    briefings = host.launch.briefings(home) if host.has("launch") else []
    backup = back_up(home, host.name, [change for change in changes if change.path not in briefings])
    apply(changes)
    receipt.close()
    return replace(report, backup=backup)


def utility(host: Host, arguments: Sequence[str]) -> Launch | None:
    """The launch of a subcommand that holds no conversation, and so runs untouched."""
    _require_program(host)
    return Launch([host.program, *arguments]) if arguments and arguments[0] in host.launch.UTILITIES else None


def plain_launch(host: Host, persona: str, arguments: Sequence[str]) -> Launch:
    """The launch of a host that has memory only if it is installed."""
    _require_program(host)
    return Launch([host.program, *arguments], {"LOREBOOK_PERSONA": persona})


def _require_program(host: Host) -> None:
    if not is_on_path(host):
        raise NotFound(f"There is no `{host.program}` on PATH. Install {host.title} first.")


def prepare_launch(
    home: Home, host: Host, persona: str, domain: str, briefing: str, arguments: Sequence[str]
) -> Launch:
    # The other installation's hooks would run too, and take this session's turns into its memory.
    if (installed := host.wiring.installed_hook()) not in (None, commands.hook_command(home, host.name)):
        raise Refused(
            f"{host.title} is installed with another Lorebook or another home: it runs `{installed}`. "
            f"Run `lorebook install {host.name}` to replace that, or `lorebook uninstall {host.name}`."
        )
    name = sha256(repr((home.root, persona, domain)).encode()).hexdigest()[:16]
    launch = host.launch.plan_launch(home, name, briefing, arguments)
    receipt = Receipt(home, host.name)
    receipt.note_folders(change for change in launch.changes if change.path.is_relative_to(host.wiring.folder()))
    receipt.save()
    apply(launch.changes)
    return replace(launch, environment={"LOREBOOK_HOME": home.root, "LOREBOOK_PERSONA": persona, **launch.environment})


def check(home: Home, host: Host) -> list[Finding]:
    """Findings on a host's installation; none if the host is not on this machine."""
    if not (is_present(host) or host.wiring.installed_hook()):
        return []
    fix = f"Run `lorebook install {host.name}`."
    hook = host.wiring.installed_hook()
    if hook is None:
        return [
            Finding(
                host.name,
                "warning",
                f"Lorebook is not installed in {host.title}, so `{host.program}` runs with no memory.",
                fix,
            )
        ]
    executable = hook_lines.executable(hook)
    if not os.access(executable, os.X_OK):
        return [Finding(host.name, "fault", f"{host.title} calls {executable}, which is gone.", fix)]
    findings = [_outdated(host, change) for change in pending(host.wiring.install(home))] + host.wiring.obstacles(home)
    return findings or [Finding(host.name, "ok", f"{host.title} has Lorebook's hooks, tools and skill installed.")]


def _outdated(host: Host, change: Change) -> Finding:
    command = f"`lorebook install {host.name}`"
    if commands.adds_only_tool_hooks(change):
        detail = f"{host.title} lacks the new hooks, which recall after a command fails or a file is read."
        return Finding(host.name, "warning", detail, f"Run {command} to add them.")
    if change.path.name == skill.FILE and change.path.exists():
        return Finding(host.name, "warning", f"{host.title} has an older version of the skill.", f"Run {command}.")
    return Finding(host.name, "fault", f"Missing or out of date in {change.path}: {change.summary}.", f"Run {command}.")


def _describe(change: Change) -> ChangedFile:
    action = "delete" if change.content is None else "edit" if change.path.exists() else "create"
    return ChangedFile(change.path, action, change.summary)
