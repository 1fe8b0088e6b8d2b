"""What an agent needs to take up a session's work: in another host, or in the same session after a compaction."""

from collections.abc import Iterable, Iterator, Sequence

from lorebook.base import paths
from lorebook.base.values.formatting import escape_markers, fence, shorten
from lorebook.base.values.items import Item
from lorebook.base.values.sessions import Conversation, session_facts
from lorebook.personas.briefing_sections import Section, byte_size, fit, render
from lorebook.search.sessions import listing, statements
from lorebook.search.sessions.project_commands import purposes_of, runs_a_part, without_trimming, working_commands
from lorebook.store.session_reader import SessionReader

LIMIT = 6_000
_MOST_MESSAGES = 400
_MOST_SESSIONS = 5


def handover(reader: SessionReader, session: str, limit: int = LIMIT) -> str:
    """Fenced, and within `limit` bytes. The goal and what is next have the first claim on them."""
    chain = _chain(reader, session)
    listed = [listing.describe(reader, earlier) for earlier in chain]
    messages = [message for earlier in chain for message in reader.timeline(earlier, _MOST_MESSAGES)]
    commands = [command for earlier in chain for command in reader.of_session(earlier, "command")]
    entries = [note for earlier in chain for note in reader.notes_on(earlier) if note.kind == "entry"]

    goal = statements.goal_of(reader.opening(chain[0], 8))[1]
    decided = _decided(messages, entries)
    prompts = (message.text for message in messages[:-1] if message.role == "user")
    requests = [statements.request_in(prompt) for prompt in prompts if len(prompt) <= statements.LONGEST_TYPED]
    later = [text for text in requests[::-1] if text not in ("", goal) and not any(text[:40] in it for it in decided)]
    working = working_commands((command.text, str(command.status), command.id) for command in commands[::-1])
    files = list(dict.fromkeys(path for earlier in listed[::-1] for path in earlier.files))
    files.sort(key=paths.is_absolute)
    made = [*(it for earlier in listed for it in earlier.commits), *(it for earlier in listed for it in earlier.links)]
    sections = {
        "goal": _section("Goal", [statements.plain(goal)], 700),
        "later": _section("Later requests", map(statements.plain, later[:4]), 240, last_first=True),
        "decided": _section("Decided", decided[:8], 420, last_first=True),
        "failed": _section("Tried and failed", _failures(messages, commands, entries)[:6], 420, last_first=True),
        "files": _section("Files changed", (", ".join(files[at : at + 6]) for at in range(0, len(files[:18]), 6)), 600),
        "made": _section("Commits and pull requests", made[::-1][:6], 140, last_first=True),
        "working": _section("Commands that work", working.values(), 300),
        "state": _section("Where it stopped", [listed[-1].recap], min(900, limit // 6)),
        "next": _section("Next", _next(listed, messages), 420),
    }
    title = "" if listed[-1].title[:40] in " ".join(goal.split()) else f" “{listed[-1].title}”"
    heading = escape_markers(f"session:{shorten(session, 200)}{title} ({session_facts(listed[-1])})\n\n")
    order = (("goal",), ("state", "next", "decided", "failed", "working", "files"), ("later", "made"))
    fit([[sections[name] for name in names] for names in order], limit - byte_size(fence([heading])))
    return fence([(heading + render(list(sections.values()))).strip()])


def _chain(reader: SessionReader, session: str) -> list[str]:
    """The session, after those whose work it took over."""
    chain = [session]
    while (earlier := statements.continued_session(reader.opening(chain[0], 1))) and len(chain) < _MOST_SESSIONS:
        if earlier in chain or not reader.opening(earlier, 1):
            break
        chain.insert(0, earlier)
    return chain


def _section(heading: str, texts: Iterable[str], length: int, *, last_first: bool = False) -> Section:
    lines = [escape_markers(f"- {shorten(text, length)}\n") for text in texts if text]
    return Section(f"{heading}:\n", lines, last_first=last_first)


def _decided(messages: Sequence[Item], entries: Sequence[Item]) -> list[str]:
    """The latest first, and all that the user said before what the agent did."""
    said = [f"{it.role}: {text}" for it in messages[1:] for text in statements.decisions(it)]
    said = [*(f"user: {text}" for text in statements.decisions(messages[0]) if " → " in text), *said]
    kept = [f"[{entry.id}] {entry.text}" for entry in entries if entry.type in ("decision", "preference", "rule")]
    return list(dict.fromkeys([*kept[::-1], *sorted(said, key=lambda text: text.startswith("user"))[::-1]]))


def _failures(messages: Sequence[Item], commands: Sequence[Item], entries: Sequence[Item]) -> list[str]:
    """The latest first. Most failed commands are a step on the way, so of those only the last is given."""
    failing, overcome, passed = dict[str, str](), list[str](), set[str]()
    for command in commands[::-1]:
        text, error = without_trimming(command.text), " ".join((command.error or "").splitlines()[:2])
        line = f"`{shorten(text, 160)}` {command.status}" + (f": {shorten(error, 200)}" if error else "")
        purposes = purposes_of(command.text) or {_subcommand(text)}
        if command.status == "ok":
            passed |= {text} if runs_a_part(text) else {text, *purposes}
        elif command.status == "failed" and (text in passed or purposes <= passed):
            overcome.append(f"{line} (a similar command passed later)")
        elif command.status != "unknown":
            failing.setdefault(error or text, line)
    kept = [f"[{entry.id}] {entry.text}" for entry in entries if entry.type == "failure"]
    said = [f"{message.role}: {text}" for message in messages for text in statements.dead_ends(message)]
    return list(dict.fromkeys([*kept[::-1], *said[::-1][:3], *list(failing.values())[:3], *overcome[:1]]))


def _subcommand(command: str) -> str:
    """Such as `gh pr create`, since a command that was mistyped is seldom run again word for word."""
    words = command.split()[:3]
    return " ".join(words) if len(words) == 3 and all(map(str.isalpha, words)) else command


def _next(listed: Sequence[Conversation], messages: Sequence[Item]) -> Iterator[str]:
    if len(messages) > 1 and messages[-1].role == "user":
        yield f"Not answered yet: {statements.plain(messages[-1].text)}"
    for session in listed[::-1]:
        whose = "Open task" if session is listed[-1] else "Open when the work was handed over"
        yield from (f"{whose}: {task}" for task in session.open_tasks[:10])
    yield listed[-1].next_step or ""
