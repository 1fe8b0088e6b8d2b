"""Sessions as they are listed, and the turns that wrote a file's lines."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from lorebook.base.values.formatting import cite, counted, escape_markers, shorten
from lorebook.base.values.items import Item

Basis = Literal["lines", "commit", "path"]
_BASES: dict[Basis, str] = {
    "lines": "its edits wrote {}",
    "commit": "Git traces {} to its commit, though it recorded no edit of them",
    "path": "it changed the file, though no line is traced to it",
}


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """A session in a list. `session` is the same as `id`, and `last` as `ended`.

    Its `title` is the one that the user, its host or its export gave it, or else its first real request. `recap` is its
    last recap, summary or conclusion. `resume` is the shell command that reopens it, if its host has one.
    """

    id: str
    session: str
    title: str
    domain: str
    host: str | None
    started: datetime
    ended: datetime
    last: datetime
    branch: str | None
    turns: int
    messages: int
    recap: str
    next_step: str | None
    open_tasks: tuple[str, ...]
    files: tuple[str, ...]
    commits: tuple[str, ...]
    links: tuple[str, ...]
    resume: str | None


@dataclass(frozen=True, kw_only=True)
class WritingTurn:
    """A turn that wrote `lines` of a file. `id` is its last message's, and `matched_by` says how that is known."""

    id: str
    session: str
    host: str | None
    time: datetime
    prompt: str
    conclusion: str
    commits: tuple[str, ...]
    lines: tuple[int, ...]
    matched_by: Basis


@dataclass(frozen=True)
class Blame:
    """The turns behind some lines or a whole file, the likeliest first, and the entries that are anchored there.

    `note` says why there is no turn, or which lines none of them wrote.
    """

    path: str
    turns: tuple[WritingTurn, ...]
    entries: tuple[Item, ...]
    note: str | None


def session_facts(session: Conversation) -> str:
    started, ended = session.started.astimezone(), session.ended.astimezone()
    when = f"{started:%F %R}" + (f" to {ended:%F %R}" if ended.date() != started.date() else "")
    where = [session.host, session.branch and f"on {shorten(session.branch, 80)}"]
    sizes = [counted(session.turns, "turn"), session.commits and counted(len(session.commits), "commit")]
    return ", ".join(str(fact) for fact in (when, *where, *sizes) if fact)


def session_details(session: Conversation, length: int) -> list[tuple[str, str]]:
    """Pairs of a label and a line. `length` limits the recap."""
    recap = shorten(session.recap, length)
    next_step = "" if (session.next_step or "")[:40] in recap else session.next_step
    tasks = "; ".join(shorten(task, 120) for task in session.open_tasks[:5])
    tasks += f"; and {len(session.open_tasks) - 5} more" * (len(session.open_tasks) > 5)
    links = " ".join(shorten(link, 200) for link in session.links[-3:])
    details = {"State": recap, "Open tasks": tasks, "Next": next_step, "Pull requests": links}
    return [(name, text) for name, text in details.items() if text]


def cite_session(session: Conversation, length: int = 300) -> str:
    """A session for a model. Each of its texts stays on its own line, and so cannot pass for another item."""
    heading = f"- session:{shorten(session.id, 200)} “{shorten(session.title, 120)}” ({session_facts(session)})"
    return escape_markers(
        "\n".join([heading, *(f"  {name}: {text}" for name, text in session_details(session, length))])
    )


def describe_blame(blame: Blame, most: int) -> list[str]:
    """A block of text for each of the first turns and for each entry."""
    blocks = []
    for turn in blame.turns[:most]:
        heading = f"- [{turn.id}] {turn.time.astimezone():%F %R} in {turn.host}, session:{shorten(turn.session, 200)}"
        details = {"Found because": basis_of(turn), "Request": turn.prompt, "Conclusion": turn.conclusion}
        details["Commit"] = "; ".join(turn.commits)
        lines = (f"  {name}: {shorten(text, 500)}" for name, text in details.items() if text)
        blocks.append(escape_markers("\n".join((heading, *lines))))
    more = [f"{counted(len(blame.turns) - most, 'more turn')}; name a line to narrow them."] * (len(blame.turns) > most)
    return [*blocks, *more, *(cite(entry, 500) for entry in blame.entries)]


def basis_of(turn: WritingTurn) -> str:
    return _BASES[turn.matched_by].format(line_ranges(turn.lines))


def line_ranges(lines: tuple[int, ...]) -> str:
    """For example, "lines 3-5, 9". The lines are in order."""
    known = set(lines)
    starts, ends = ([line for line in lines if line + step not in known] for step in (-1, 1))
    ranges = [f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True)]
    return f"line{'s' * (len(lines) > 1)} {', '.join(ranges[:8])}{' and more' * (len(ranges) > 8)}" if lines else ""
