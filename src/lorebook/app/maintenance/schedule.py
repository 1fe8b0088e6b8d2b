"""Scheduling a daily `maintain` with the system's scheduler, for homes whose worker seldom or never runs."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

from lorebook.base import programs, system
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.ids import derived_id

_HOUR, _MINUTE = 3, 17

# With no principal, the task is the user's own and runs while they are signed in, so it needs no password.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Keep a Lorebook home in order</Description></RegistrationInfo>
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>2025-01-01T{time}:00</StartBoundary>
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
  </Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>"{program}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


@dataclass(frozen=True)
class Schedule:
    """`entries` has the text of each file, task or line in `crontab` that is set up or removed."""

    scheduler: str
    active: bool
    dry_run: bool
    entries: dict[str, str]
    was_active: bool = False
    """Whether the round was scheduled before this call. A dry run thus tells how things stand."""


def schedule(home: Home, scheduler: str | None, *, active: bool, dry_run: bool) -> Schedule:
    scheduler = scheduler or _default_scheduler()
    if scheduler not in _SCHEDULERS:
        raise InvalidInput(f"No scheduler {scheduler!r}. Choose from: {', '.join(_SCHEDULERS)}.")
    if not home.root.isprintable():
        raise InvalidInput(f"A scheduler cannot be given the path {home.root!r}. Move the home.")
    job = _SCHEDULERS[scheduler](f"lorebook-maintain-{derived_id(home.root)[:6]}")
    entries = job.entries([sys.executable, "-P", "-m", "lorebook", "--home", home.root, "maintain"])
    was_active = job.exists(entries)
    if not dry_run:
        (job.add if active else job.remove)(entries)
    return Schedule(scheduler, active, dry_run, entries, was_active)


@dataclass
class _Job:
    name: str

    def exists(self, entries: dict[str, str]) -> bool:
        return any(map(os.path.exists, entries))


class _Systemd(_Job):
    def entries(self, command: list[str]) -> dict[str, str]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%"})
        # The colon keeps `$` as it is. Doubling it would work for the arguments, but not for the program.
        words = ":" + " ".join(f'"{word.translate(escapes)}"' for word in command)
        unit = "[Unit]\nDescription=Keep a Lorebook home in order\n\n"
        timer = f"[Timer]\nOnCalendar=*-*-* {_HOUR:02}:{_MINUTE}\nPersistent=true\n\n"
        return {
            f"{folder / self.name}.service": f"{unit}[Service]\nType=oneshot\nNice=10\nExecStart={words}\n",
            f"{folder / self.name}.timer": f"{unit}{timer}[Install]\nWantedBy=timers.target\n",
        }

    def add(self, entries: dict[str, str]) -> None:
        _write(entries)
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", f"{self.name}.timer")

    def remove(self, entries: dict[str, str]) -> None:
        if self.exists(entries):
            _run("systemctl", "--user", "disable", "--now", f"{self.name}.timer")
        _delete(entries)


class _Launchd(_Job):
    def entries(self, command: list[str]) -> dict[str, str]:
        job = {"Label": self.name, "ProgramArguments": command}
        text = plistlib.dumps(job | {"StartCalendarInterval": {"Hour": _HOUR, "Minute": _MINUTE}}).decode()
        return {f"{Path.home()}/Library/LaunchAgents/{self.name}.plist": text}

    def add(self, entries: dict[str, str]) -> None:
        self.remove(entries)
        _write(entries)
        _run("launchctl", "bootstrap", f"gui/{system.user_id()}", *entries)

    def remove(self, entries: dict[str, str]) -> None:
        _run("launchctl", "bootout", f"gui/{system.user_id()}/{self.name}", harmless="")
        _delete(entries)


class _Cron(_Job):
    def entries(self, command: list[str]) -> dict[str, str]:
        words = shlex.join(command).replace("%", "'\\%'")
        return {"crontab": f"{_MINUTE} {_HOUR} * * * {words} >/dev/null # {self.name}"}

    def exists(self, entries: dict[str, str]) -> bool:
        return f" # {self.name}\n" in _listing("crontab", "-l")

    def add(self, entries: dict[str, str]) -> None:
        self._set(list(entries.values()))

    def remove(self, entries: dict[str, str]) -> None:
        self._set([])

    def _set(self, ours: list[str]) -> None:
        old = _run("crontab", "-l", harmless="no crontab").splitlines()
        if (new := [line for line in old if not line.endswith(f" # {self.name}")] + ours) != old:
            _run("crontab", "-", input="".join(f"{line}\n" for line in new))


class _TaskScheduler(_Job):
    def entries(self, command: list[str]) -> dict[str, str]:
        program = str(Path(command[0]).with_name("pythonw.exe"))
        arguments = subprocess.list2cmdline(["-P", "-m", f"{__package__}.windowless", *command])
        for name in arguments.split("%")[1:-1]:
            if name in os.environ:
                raise InvalidInput(f"Task Scheduler would take %{name}% in a path for a variable. Rename that folder.")
        time = f"{_HOUR:02}:{_MINUTE}"
        return {self.name: _TASK.format(time=time, program=escape(program), arguments=escape(arguments))}

    def exists(self, entries: dict[str, str]) -> bool:
        return self.name in _listing("schtasks", "/query", "/tn", self.name, "/fo", "list")

    def add(self, entries: dict[str, str]) -> None:
        # Only in this form can a task be told to catch up after a missed run.
        with TemporaryDirectory() as folder:
            (file := Path(folder, "task.xml")).write_text(entries[self.name], encoding="utf-16")
            _run("schtasks", "/create", "/tn", self.name, "/xml", str(file), "/f")

    def remove(self, entries: dict[str, str]) -> None:
        # Its messages are translated, so they cannot tell a missing task from another failure.
        if self.exists(entries):
            _run("schtasks", "/delete", "/tn", self.name, "/f")


_SCHEDULERS: dict[str, type[_Systemd | _Launchd | _Cron | _TaskScheduler]] = {
    "systemd": _Systemd,
    "launchd": _Launchd,
    "cron": _Cron,
    "schtasks": _TaskScheduler,
}


def _default_scheduler() -> str:
    if system.IS_WINDOWS:
        return "schtasks"
    if system.IS_MACOS:
        return "launchd"
    if shutil.which("systemctl") and Path(os.environ.get("XDG_RUNTIME_DIR", "/nowhere"), "systemd").is_dir():
        return "systemd"
    if shutil.which("crontab"):
        return "cron"
    raise Unavailable(
        "Neither systemd nor cron was found. Install one, or let the background worker run the daily maintenance."
    )


def _write(entries: dict[str, str]) -> None:
    for path, text in entries.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, text.encode())


def _delete(entries: dict[str, str]) -> None:
    for path in entries:
        Path(path).unlink(missing_ok=True)


def _listing(*command: str) -> str:
    """What a scheduler lists, which is nothing if it is not installed or has no such entry."""
    return _run(*command, harmless="") if programs.find(command[0]) else ""


def _run(*command: str, input: str = "", harmless: str | None = None) -> str:
    """Run a command and return its output. A failure is ignored if its message contains `harmless`."""
    try:
        process = subprocess.run(
            programs.resolve(command), input=input, capture_output=True, text=True, errors="surrogateescape", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"`{command[0]}` cannot be run: {error}. Install it, or choose another scheduler.") from None
    if process.returncode and (harmless is None or harmless not in process.stderr):
        raise Unavailable(
            f"`{shlex.join(command)}` failed: {process.stderr.strip()}. Fix that error, or choose another scheduler."
        )
    return process.stdout
