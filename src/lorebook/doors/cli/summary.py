"""What bare `lorebook` prints, and `init` ends with: where things stand here, and what to try."""

import os
from collections.abc import Iterator

from lorebook import hosts
from lorebook.app.summary import Summary
from lorebook.base.home import Home
from lorebook.base.values.formatting import counted, listed
from lorebook.base.values.views import PERSONAL
from lorebook.capture.pause_check import PROJECT_FILE
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless
from lorebook.doors.cli.screen import Screen, bold, day_and_time, dim, on_day, short_path
from lorebook.doors.cli.terminal_layout import host_title
from lorebook.personas.folders import DEFAULT

_MOST_PROJECTS = 5
_NOT_CAPTURING = {
    "paused": "Capture is paused, so new sessions are not remembered. `lorebook resume` turns it back on.",
    "excluded": "This folder is excluded, so sessions in it are not remembered. "
    "`lorebook exclude --remove FOLDER` undoes that, and `lorebook status` lists the excluded folders.",
    "opted_out": f"Sessions here are not remembered, because a {PROJECT_FILE} file in or above this folder says so.",
}
_HELP = {"lorebook --help": "List the everyday commands."}


def greet() -> None:
    """With no home yet, this creates nothing."""
    screen, home = common.screen_or_usual(), Home()
    if not (os.path.exists(home.log) or os.path.exists(home.inbox)):
        return common.show(None, _before_init(screen))
    summary = common.open_book().summary()
    lines = [*_here(summary, screen), *screen.wrap(capture_state(summary))]
    for fault in summary.host_faults:
        lines += screen.wrap(harmless(f"{fault.detail} {fault.fix}"))
    if not summary.is_last_session_here:
        lines += projects(summary, screen)
    return common.show(summary, [*lines, *last_session(summary, screen), *suggestions(summary, screen)])


def capture_state(summary: Summary) -> str:
    if summary.capture != "on":
        return _NOT_CAPTURING[summary.capture]
    if not summary.hosts:
        return (
            "Lorebook is not installed in any host, so it remembers only the sessions that you start through it, "
            "as with `lorebook claude`. `lorebook init` installs it."
        )
    return f"Lorebook is installed in {listed(hosts.get(name).title for name in summary.hosts)}."


def projects(summary: Summary, screen: Screen) -> Iterator[str]:
    if not summary.projects:
        return
    yield bold("\nYour projects")
    rows = (
        (
            harmless(short_path(project.folder) if project.folder else project.domain),
            f"{counted(project.sessions, 'session')}, the last {on_day(project.last)}",
        )
        for project in summary.projects[:_MOST_PROJECTS]
    )
    yield from screen.table(rows, "  ")
    if (more := len(summary.projects) - _MOST_PROJECTS) > 0:
        yield f"  … and {more:,} more, which `lorebook domains list` shows"


def last_session(summary: Summary, screen: Screen) -> Iterator[str]:
    if not (session := summary.last_session):
        return
    yield bold("\nYour last session" + " here" * summary.is_last_session_here)
    yield f"  {screen.fit(harmless(session.title), 2)}"
    facts = [day_and_time(session.ended), host_title(session.host), session.branch, counted(session.turns, "turn")]
    yield from screen.facts(map(harmless, filter(None, facts)), "  ")
    for task in session.open_tasks[:2]:
        yield f"  Still open: {screen.fit(harmless(task), len('  Still open: '))}"


def suggestions(summary: Summary, screen: Screen, *, after_init: bool = False) -> Iterator[str]:
    """Each of them works as it stands, in this folder."""
    tips, session = {}, summary.last_session
    everywhere = "" if summary.is_last_session_here else " --all"
    if summary.query:
        tips[f'lorebook search "{summary.query}"{everywhere}'] = "Search your history."
    if session:
        tips[f"lorebook sessions{everywhere}"] = "List your sessions."
    if session and session.resume:
        tips[f"lorebook continue{everywhere}"] = "Reopen the last one."
    if not (session or summary.hosts or after_init):
        tips["lorebook init"] = "Import your history, and install."
    if not session:
        tips["lorebook import PATH"] = "Import transcripts or a chat export."
        tips['lorebook remember "TEXT"'] = "Tell your agents something to keep."
    if summary.candidates:
        tips["lorebook review --all"] = f"Accept or reject {counted(summary.candidates, 'proposed rule')}."
    if summary.hosts:
        tips["lorebook doctor"] = "Check that everything works."
    yield from _try(tips | _HELP, screen)


def _before_init(screen: Screen) -> Iterator[str]:
    yield from screen.wrap(
        "Lorebook gives your AI agents one memory, and lets you search what you did with them. It is not set up yet."
    )
    tips = {"lorebook init": "Set it up. It asks before each step."}
    yield from _try(tips | {"lorebook init --dry-run": "See what that would do."} | _HELP, screen)


def _here(summary: Summary, screen: Screen) -> Iterator[str]:
    is_personal = summary.domain == PERSONAL
    place = "Your personal memory" if is_personal else "This project"
    held = [counted(summary.sessions, "session")] * bool(summary.sessions)
    held += [counted(summary.entries, "entry", "entries")] * bool(summary.entries)
    persona = f", with the persona {summary.persona}" * (summary.persona != DEFAULT)
    yield bold(harmless(f"{'You are not in a project' if is_personal else f'You are in {summary.domain}'}{persona}."))
    yield from screen.wrap(f"{place} has {listed(held) if held else 'no history yet'}.")


def _try(tips: dict[str, str], screen: Screen) -> Iterator[str]:
    yield bold("\nTry next")
    yield from screen.table(((command, dim(purpose)) for command, purpose in tips.items()), "  ")
