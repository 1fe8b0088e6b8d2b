"""The tools that only `--tools all` adds, since each costs the user tokens in every request."""

from typing import Annotated, Any

from pydantic import Field

from lorebook.app.agents.search_text import RESULT_LIMIT, fit_lines
from lorebook.base.values.formatting import cite, escape_markers, fence, quote
from lorebook.doors.mcp.tools import Tools
from lorebook.replication.team.record_store import TeamRecord
from lorebook.replication.team.records import Rating, RecordType

Limit = Annotated[int, Field(ge=1, le=100)]


class AllTools(Tools):
    def memory_save(
        self, subject: str, predicate: str, value: str, since: str | None = None, until: str | None = None
    ) -> str:
        """Assert one lasting fact in the knowledge graph, at most once a turn. The subject must be known from an \
entry, and the predicate registered (uses, depends_on, owner, status, version, works_at, prefers, …). A predicate with \
one value drops its old one. since/until: dates between which it holds."""
        entry = self._book.save(subject, predicate, value, since=since, until=until, origin="agent")
        return f"{'Saved' if entry.created else 'Already held'} in {entry.domain} as [{entry.id}]."

    def memory_retract(self, id: str) -> str:
        """End an assertion that no longer holds. It stays in the history."""
        return f"Retracted [{self._book.retract(id, origin='agent').id}]."

    def memory_access(self, ids: Annotated[list[str], Field(max_length=20)]) -> str:
        """Report the entries that you relied on without getting or citing them, so that they do not fade."""
        for id in ids:
            self._book.access(id)
        return f"Counted {len(ids)} as used."

    def memory_sync(self, source: str | None = None) -> str:
        """Fetch and index the latest commits of the repositories that memory_search reads."""
        lines = []
        for status in self._book.sync_sources(source):
            what = "notes" if status.is_notes else f"files at {str(status.commit)[:12]}"
            indexed = f"{status.files} {what}, {status.read} of them new."
            lines.append(f"{status.name}: {status.problem or indexed}")
        empty = "No repository has been added here. The user can add one with `lorebook source add .`."
        return escape_markers("\n".join(lines)) or empty

    def memory_timeline(self, session_id: str | None = None, limit: Limit = 20) -> str:
        """Read the latest messages in order, here or of one session."""
        lines = [cite(message, 300) for message in self._book.timeline(session=session_id, limit=limit)]
        return fit_lines(lines, RESULT_LIMIT - 100, last_first=True) if lines else "No messages here yet."

    def memory_observe(self, session_id: str | None = None, limit: Limit = 20) -> str:
        """See the latest messages with what each has become: the entries that quote it, or that it still waits."""
        lines = [
            f"{cite(observed.message, 160)} ({observed.disposition or 'waiting'})"
            + "".join(f"\n  {cite(entry, 200)}" for entry in observed.entries)
            for observed in self._book.observe(session=session_id, limit=limit)
        ]
        return fit_lines(lines, RESULT_LIMIT - 100, last_first=True) if lines else "No messages here yet."

    def memory_reflect(self, query: str = "", session_id: str | None = None, subject: str | None = None) -> str:
        """Draw a topic, a session, a subject or else the last week together in a digest, for the user to review."""
        digest = self._book.reflect(query, session=session_id, subject=subject)
        waits = "\nIt is only a candidate until the user runs `lorebook review`." * (digest.state == "candidate")
        return fence([quote(digest).encode()[: RESULT_LIMIT - 200].decode(errors="ignore")]) + waits

    def memory_team_publish(
        self,
        text: str,
        type: RecordType | None = None,
        confidence: Annotated[float, Field(ge=0, le=1)] = 0.5,
        valid_until: str | None = None,
        citations: tuple[str, ...] = (),
        team: str | None = None,
    ) -> str:
        """Offer the user's team a piece of knowledge, or the entry of this id. Never anything private."""
        fields: dict[str, Any] = {"type": type, "confidence": confidence, "valid_until": valid_until}
        return _describe_record(self._book.publish(text, citations=citations, team=team, origin="agent", **fields))

    def memory_team_supersede(self, id: str, text: str, team: str | None = None) -> str:
        """Offer what should replace one of the team's records."""
        return _describe_record(self._book.publish(text, supersedes=id, team=team, origin="agent"))

    def memory_team_activate(self, id: str, team: str | None = None) -> str:
        """Vouch for a candidate, if the user told you to. Every member's agents are then told it."""
        return _describe_record(self._book.activate(id, team=team, origin="agent"))

    def memory_team_feedback(self, id: str, rating: Rating, note: str = "", team: str | None = None) -> str:
        """Rate one of the team's records after you relied on it. `wrong` withdraws it for everybody."""
        return _describe_record(self._book.feedback(id, rating, note, team=team, origin="agent"))


def _describe_record(record: TeamRecord) -> str:
    return f"[{record.entry}] is {record.state}. The team learns of this when the user runs `lorebook team sync`."
