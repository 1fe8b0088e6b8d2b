"""The everyday tools. Results are compact text with ids: an index first, and the detail by `memory_get`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from pydantic import Field

from lorebook.app.agents import search_text
from lorebook.app.agents.search_text import DEFAULT_HITS, RESULT_LIMIT
from lorebook.app.api import Lorebook
from lorebook.base.values.citations import Range, quote_lines
from lorebook.base.values.formatting import (
    about_session,
    cite,
    cite_action,
    clip,
    counted,
    escape_markers,
    fence,
    quote,
    with_actions,
)
from lorebook.base.values.items import EntryType, Excerpt, Item, Session
from lorebook.base.values.search import Scope
from lorebook.base.values.sessions import Blame, describe_blame
from lorebook.base.values.views import PERSONAL
from lorebook.distill.foreground import Written

if TYPE_CHECKING:
    from lorebook.doors.server.guest import Guest

Book: TypeAlias = "Lorebook | Guest"
Found: TypeAlias = Blame | Range | Session | Excerpt

_MOST_TURNS = 6


@dataclass
class Conversation:
    """The state that is kept between calls. `handed_out` is the last batch, and how many turns it has."""

    read_only: bool = False
    handed_out: tuple[str | None, int] = (None, 0)


class Tools:
    """No argument names a persona or a domain: the door has fixed the view."""

    def __init__(self, book: Book, conversation: Conversation) -> None:
        self._book, self._conversation = book, conversation

    def memory_search(
        self,
        query: str = "",
        limit: Annotated[int, Field(ge=1, le=50)] = DEFAULT_HITS,
        scope: Scope = "all",
        **filters: Any,
    ) -> str:
        """Search past conversations, commands, errors, entries, notes and the project's repository by keyword and \
meaning. "Quote" an exact phrase. since/until: 2026-03-01, yesterday or 7d. type: session (lists or ranks them), \
message, action, entry, note or an entry type. file: turns that changed it. as_of: what held then."""
        return search_text.render(self._book.search(query, limit=limit, scope=scope, **filters), scope)

    def memory_get(self, id: str, offset: Annotated[int, Field(ge=0)] = 0) -> str:
        """Read an id in full with the turns around it and its commands, or session:<id>, a note's path, a \
citation's lines (change the range to read on), or why:<path>[:<lines>] for the turns that wrote that code."""
        text = describe(self._find(id))
        page = text[offset:].encode()[: RESULT_LIMIT - 200].decode(errors="ignore")
        end = offset + len(page)
        return fence([page]) + (f"\nMore follows: call again with offset {end}." if end < len(text) else "")

    def memory_context(self, query: str | None = None) -> str:
        """Get the verified code, entries and conversation that bear on a task. With no query, the briefing."""
        return self._book.context(query).text if query else self._book.brief(limit=RESULT_LIMIT).text

    def memory_remember(
        self,
        text: str,
        type: EntryType = "fact",
        subject: str | None = None,
        personal: bool = False,
        cite: tuple[str, ...] = (),
    ) -> str:
        """Keep one self-contained statement for later sessions. personal: it holds in every project, \
as preferences do. cite: the code that it rests on, as path:10-20; it is flagged when that changes."""
        domain = PERSONAL if personal else None
        entry = self._book.remember(text, type=type, subject=subject, domain=domain, cite=cite, origin="agent")
        waits = " It is a candidate: only the user can make it active." if entry.state == "candidate" else ""
        return f"{'Remembered' if entry.created else 'Already remembered'} in {entry.domain} as [{entry.id}].{waits}"

    def memory_forget(self, id: str) -> str:
        """Hide a memory from every later search and briefing. Only when the user asks, or it is wrong."""
        return f"Forgot {counted(len(self._book.forget(id)), 'item')}."

    def memory_pending(self, since: str = "", session: str = "") -> str:
        """When the user asks to organize their memories: get the next batch of turns to distill, newest first."""
        pending = self._book.pending(since=since, session=session)
        if pending.batch is None:
            return f"Nothing is waiting to be distilled here{' from that time or session' * bool(since or session)}."
        return (
            f"{pending.instructions}\n\n{fence([escape_markers(pending.episode)])}\n\n"
            f"Hand these to memory_write with batch {pending.batch}. "
            f"After it: {counted(pending.remaining, 'more batch', 'more batches')}, "
            f"with {counted(pending.remaining_messages, 'message')}."
        )

    def memory_write(
        self,
        batch: str,
        entries: list[dict[str, Any]],
        dispositions: dict[str, str] | None = None,
        summary: str = "",
        daily_note: str = "",
        long_term: tuple[str, ...] = (),
        user_profile: str = "",
    ) -> str:
        """Store what you made of a memory_pending batch. Optional, and seen in every project: a daily_note, \
long_term lines for MEMORY.md, and user_profile, the whole new USER.md."""
        files: dict[str, Any] = {"daily_note": daily_note, "long_term": long_term, "user_profile": user_profile}
        written = self._book.write(batch, entries, dispositions=dispositions, summary=summary, **files)
        return describe_write(written)

    def memory_doctor(self) -> str:
        """Test that memory works, and get the fix for each fault."""
        return "\n".join(
            f"{finding.level} {finding.check}: {finding.detail} {finding.fix or ''}".strip()
            for finding in self._book.doctor(probe=not self._conversation.read_only)
        )

    def _find(self, id: str) -> Found:
        counts = not self._conversation.read_only
        return self._book.blame(id[4:]) if id.startswith("why:") else self._book.get(id, counts=counts)


def describe(found: Found) -> str:
    if isinstance(found, Blame):
        text = "\n".join(filter(None, (escape_markers(found.note or ""), *describe_blame(found, _MOST_TURNS))))
    elif isinstance(found, Range):
        text = quote_lines(found, f"of {found.lines_in_file} lines")
    elif isinstance(found, Session):
        text = "\n".join((*about_session(found), *map(_in_session, with_actions(found.messages, found.actions))))
    else:
        details = [f"session:{found.session}"] if found.session else []
        details += [f"branch {found.branch}"] if found.branch else []
        details += [f"files {', '.join(found.files)}"] if found.files else []
        before, after = ([cite(item, 400) for item in side] for side in (found.before, found.after))
        # The actions come last: a turn may have hundreds, and its words are on the first page.
        done = ["This turn's actions:", *map(_in_session, found.actions)] if found.actions else []
        text = "\n".join((*before, quote(found), *after, escape_markers(clip("; ".join(details), 600)), *done)).strip()
    return text


def describe_write(written: Written) -> str:
    lines = ["This batch was stored already, so nothing has changed now. Its first write:"] * written.already_there
    if receipt := written.receipt:
        lines.append(f"Kept {len(receipt.entries)}: {' '.join(f'[{id}]' for id in receipt.entries)}".rstrip(": "))
        for rejection in written.left_out[-12:]:
            line = f"Left out, since {rejection.reason}: {clip(rejection.text, 80)}"
            lines.append(escape_markers(line))
    lines += (f"Changed {path}. Tell the user; `lorebook undo {id}` reverts it." for path, id in written.edits.items())
    return "\n".join(lines) or "There was nothing to store."


def _in_session(item: Item) -> str:
    return cite_action(item, 300) if item.kind == "action" else quote(item)
