"""The tools of Relic and Memory Crystal, each a translation into one of ours."""

import datetime
import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any, Literal

from lorebook import hosts
from lorebook.app.agents.search_text import RESULT_LIMIT
from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import cite, escape_markers, fence
from lorebook.base.values.views import PERSONAL
from lorebook.capture.importers.crystal import ENTRY_TYPES
from lorebook.doors.mcp.tools import Tools, describe_write


class CompatibleTools(Tools):
    _book: Lorebook  # A server does not offer these to its guests.

    def relic_archive_search(self, id: str, query: str, limit: int = 5) -> str:
        """Find the turns that contain the query exactly, in any case, newest first. id: the persona."""
        self._check(id)
        if not (turns := self._book.turns_containing(query, limit=min(limit, 50))):
            return "No turn contains that. memory_search also finds other wordings."
        # Each message has an equal share of the result's bytes, of which a character may take four.
        messages = [message for turn in turns for message in turn]
        length = RESULT_LIMIT // (4 * len(messages))
        return fence(
            cite(replace(message, text=_around(message.text, query, length)), length + 2) for message in messages
        )

    def relic_engram_create(
        self, id: str, name: str, description: str = "", tags: tuple[str, ...] = (), soul: str = "", identity: str = ""
    ) -> str:
        """Create a persona. id: lower-case letters, digits and hyphens. soul, identity: its SOUL.md and IDENTITY.md."""
        if not self._book.view.may_write(PERSONAL):
            raise Refused(f"From {self._book.view.domain}, no persona can be made. Run `lorebook persona create`.")
        made = self._book.personas.create(
            id,
            name=clean(name),
            description=clean(description),
            like=None,
            tags=[*map(clean, tags)],
            soul=clean(soul),
            identity=clean(identity),
        )
        return f"Created {made.name} in {made.path}. To use it: `lorebook claude --persona {made.id}`."

    def relic_archive_pending(self, id: str, limit: int | None = None) -> str:
        """Get the next turns that have not been distilled, at most limit. id: the persona."""
        self._check(id)
        if (pending := self._book.pending(turns=limit)).batch is None:
            return (
                "cursor: 0 | total: 0 | returned: 0 | remaining: 0\n\nNothing is waiting to be distilled here. "
                "An imported archive is personal: a session in the user's home folder is given its turns."
            )
        messages = json.loads(pending.episode)["messages"]
        dates, count = ", ".join(dict.fromkeys(message["date"] for message in messages)), pending.turns
        self._conversation.handed_out = pending.batch, count
        later = pending.remaining_turns
        heading = f"cursor: 0 | total: {count + later} | returned: {count} | remaining: {later} | dates: {dates}"
        return f"{heading}\n\n{fence([escape_markers(json.dumps(messages, ensure_ascii=False))])}"

    def relic_memory_write(
        self,
        id: str,
        count: int,
        content: str = "",
        date: str | None = None,
        writes: tuple[dict[str, str], ...] = (),
        expected_dates: list[str] | None = None,
        skipped_dates: tuple[str, ...] = (),
        long_term: str = "",
        user_profile: str = "",
    ) -> str:
        """Store what you made of relic_archive_pending: a daily note as content, or several as writes of {date, \
content}; lines for MEMORY.md; and the whole new USER.md. count: the number returned."""
        self._check(id)
        dated = [(write.get("date", ""), write.get("content", "")) for write in writes]
        covered = Counter([*(day for day, _ in dated), *skipped_dates])
        if expected_dates is not None and Counter(expected_dates) != covered:
            raise InvalidInput(
                "Each of expected_dates must be in writes or skipped_dates exactly once. Nothing was stored."
            )
        notes: dict[str, str] = {}
        for day, text in [*dated, *([(date or str(datetime.date.today()), content)] if content else [])]:
            notes[day] = f"{notes.get(day, '')}\n\n{text}".lstrip()
        # Only turns that were handed out, and so were read, count as distilled.
        batch, size = self._conversation.handed_out
        if 0 < count < size:
            raise InvalidInput(f"count has to be 0, or all the {size} turns that were returned. Nothing was stored.")
        files: dict[str, Any] = {"daily_note": notes, "long_term": long_term.splitlines(), "user_profile": user_profile}
        return describe_write(self._book.write(batch if count else None, [], **files))

    def crystal_search(
        self,
        query: str,
        limit: int = 5,
        agent_id: str | None = None,
        time_filter: str | None = None,
        quality: str = "fast",
    ) -> str:
        """Search memory. time_filter: 24h, 7d or a date."""
        host = {"claude-code": "claude"}.get(agent_id or "", agent_id)
        host = host if host in hosts.NAMES else None
        return self.memory_search(query, max(1, min(limit, 50)), "memory", since=time_filter, host=host)

    def crystal_remember(
        self, text: str, category: Literal["fact", "preference", "event", "opinion", "skill"] = "fact"
    ) -> str:
        """Keep one statement for later sessions."""
        return self.memory_remember(text, ENTRY_TYPES.get(category, "fact"))

    def crystal_forget(self, id: int | str) -> str:
        """Hide a memory, by its id here or by the number that Memory Crystal gave it."""
        if isinstance(id, int) or (id.isdecimal() and len(id) < 12):
            known = {item.ref: item.id for item in self._book.export() if item.kind == "entry"}
            if (found := known.get(f"crystal:{id}")) is None:
                raise NotFound(f"No memory {id} was imported from Memory Crystal. Give an id from a search.")
            id = found
        return self.memory_forget(id)

    def crystal_status(self) -> str:
        """Count what memory holds."""
        found = (domain for domain in self._book.domains() if domain.name in self._book.view.reads)
        lines = (f"{domain.name}: {domain.messages} messages, {domain.entries} memories." for domain in found)
        return "\n".join(lines) or "Nothing."

    def _check(self, persona: str) -> None:
        if persona != (ours := self._book.view.persona):
            raise Refused(
                f"This server has the memory of {ours!r}, and of no other. "
                f"The user can change that with `lorebook config set default-persona {persona}`."
            )


def _around(text: str, phrase: str, length: int) -> str:
    """The part of a long text in which a phrase stands, or else its start."""
    found = re.search(re.escape(phrase), text, re.IGNORECASE)
    start = max(0, min(found.start() - length // 3, len(text) - length)) if found else 0
    return "…" * (start > 0) + text[start : start + length] + "…" * (start + length < len(text))
