"""Knowledge that a team shares after review."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from lorebook.app.api.base import BaseApi, PathLike, operations, several
from lorebook.base import times
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.files import write_atomically
from lorebook.base.ids import is_id
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import storable
from lorebook.base.values.views import PERSONAL
from lorebook.store.memory.entries import Author

with lazy_imports():
    from lorebook.replication.team import files, importing, membership, publishing, record_store, records, supervisor


@operations
class TeamsApi(BaseApi):
    """Each `team` may be left out by a persona that is in only one."""

    def configure_team(
        self, name: str, repository: PathLike | None = None, *, member: str | None = None
    ) -> membership.Team:
        """Create a team or change its settings, and join it."""
        name, folder = membership.checked_name(name), self._path(repository).resolve() if repository else None
        if folder:
            files.create(folder, name)
        return membership.join(self._core().store, self.view.persona, name, member, folder)

    def join_team(self, repository: PathLike, *, member: str | None = None) -> membership.Team:
        """Join the team that a repository holds. `sync_team` then reads its records."""
        return self.configure_team(files.name_in(self._path(repository)), repository, member=member)

    def leave_team(self, team: str | None = None) -> None:
        with self._team(team) as (joined, _):
            membership.leave(self._core().store, self.view.persona, joined)

    def teams(self) -> list[membership.Team]:
        """The teams that the persona is in."""
        return list(membership.teams(self._core().store, self.view.persona).values())

    def team_status(self, team: str | None = None) -> record_store.TeamStatus:
        with self._team(team) as (joined, records):
            unwritten = files.missing(joined.repository, records.shared().values()) if joined.repository else {}
            states = Counter[str](record.state for record in records.records())
            return record_store.TeamStatus(joined, dict(states), list(unwritten))

    def team_records(self, team: str | None = None) -> list[record_store.TeamRecord]:
        with self._team(team) as (_, records):
            return records.records()

    def publish(
        self,
        text: str,
        *,
        type: str | None = None,
        confidence: float | None = None,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        citations: Sequence[str] = (),
        supersedes: str | None = None,
        team: str | None = None,
        origin: Author = "user",
    ) -> record_store.TeamRecord:
        """Share some text, or the entry of that id, as a candidate. Once active, it `supersedes` another."""
        with self._team(team) as (joined, records):
            fields: dict[str, object] = {"text": storable(text), "type": "decision"}
            if old := supersedes and records.record(supersedes):
                fields |= {"supersedes": old.id, "type": old.type}
            sources = [self._reader().entry(text)] if is_id(text.strip("[] ")) else []
            for entry in sources:
                fields |= publishing.fields_of(self._core().store, entry)
            start = valid_from and times.to_datetime(times.parse_bound(valid_from))
            end = valid_until and times.to_datetime(times.parse_bound(valid_until, end=True))
            given = {"type": type, "valid_from": start, "valid_until": end, "citations": list(several(citations))}
            fields |= {name: value for name, value in given.items() if value} | {"confidence": confidence}
            record = publishing.record(_signature(joined, origin), **fields)
            if duplicate := records.duplicate_of(record):
                return duplicate
            records.take([record], [entry.id for entry in sources])
            return records.record(record.id)

    def activate(self, id: str, *, team: str | None = None, origin: Author = "user") -> record_store.TeamRecord:
        """Vouch for a record, after which every member's agents are told it."""
        return self._review(id, "activate", "", team, origin)

    def reject(
        self, id: str, note: str = "", *, team: str | None = None, origin: Author = "user"
    ) -> record_store.TeamRecord:
        """Turn a team's candidate down. It is retracted, unless some member activates it."""
        return self._review(id, "reject", note, team, origin)

    def feedback(
        self, id: str, rating: str, note: str = "", *, team: str | None = None, origin: Author = "user"
    ) -> record_store.TeamRecord:
        """One `wrong`, or `stale` from two members, makes a record stale. `helpful` and `not_helpful` move its rank."""
        if rating not in records.RATINGS:
            raise InvalidInput(f"No rating {rating!r}. Choose from: {', '.join(records.RATINGS)}.")
        return self._review(id, rating, note, team, origin)

    def sync_team(self, team: str | None = None) -> record_store.TeamSynced:
        """Read the repository's new files, and add ours. Nothing is committed."""
        with self._team(team) as (joined, records):
            if (folder := joined.repository) is None or files.name_in(folder) != joined.name:
                raise NotFound(
                    f"{joined.name} has no repository here. Run `lorebook team configure {joined.name} FOLDER`."
                )
            warnings: list[str] = []
            taken = records.take(list(files.read_folder(folder, warnings)))
            taken.warnings += warnings
            store, persona = self._core().store, self.view.persona
            proposed = publishing.propose(store, self.config, persona, joined.name, records, joined.member)
            files.write_folder(folder, missing := files.missing(folder, records.shared().values()))
            return record_store.TeamSynced(taken, proposed, [folder / files.FOLDER / path for path in missing])

    def export_team(self, file: PathLike, *, team: str | None = None) -> int:
        """Write a bundle, and count its records."""
        with self._team(team) as (joined, records):
            write_atomically(self._path(file), files.bundle(joined.name, records.shared().values()))
            return len(records.records())

    def import_team(self, path: PathLike, *, team: str | None = None) -> record_store.Taken:
        with self._team(team) as (_, records):
            warnings: list[str] = []
            if not (shared := list(importing.read(self._path(path), warnings))):
                raise InvalidInput(f"Nothing was imported. {next(iter(warnings), f'{path} has no record.')}")
            taken = records.take(shared)
            taken.warnings += warnings
            return taken

    def supervise(self, *, apply: bool = False, team: str | None = None) -> list[supervisor.Verdict]:
        """Pass each candidate to the `team-supervisor` command. Only with `apply` do its verdicts change anything."""
        with self._team(team) as (joined, records):
            candidates = [record for record in records.records() if record.state == "candidate"]
            verdicts = [supervisor.ask(self.config.team_supervisor, record) for record in candidates]
            actions, by = {"accept": "activate", "reject": "reject"} if apply else {}, _signature(joined, "supervisor")
            decided = [(verdict, actions[verdict.decision]) for verdict in verdicts if verdict.decision in actions]
            records.take([publishing.review(verdict.record, action, by, verdict.reason) for verdict, action in decided])
            return verdicts

    def _review(self, id: str, verdict: str, note: str, team: str | None, origin: Author) -> record_store.TeamRecord:
        with self._team(team) as (joined, records):
            record, by = records.record(storable(id)), _signature(joined, origin)
            if verdict == "activate" and record.state in ("stale", "superseded"):
                raise Refused(f"{record.id} is {record.state}. Publish a replacement with `lorebook team supersede`.")
            if verdict == "reject" and record.state not in ("candidate", "retracted"):
                raise Refused(
                    f"{record.id} is {record.state}, and only a candidate can be rejected. "
                    f"If it is wrong, run `lorebook team feedback {record.id} wrong`."
                )
            is_vouched_for = verdict == "activate" and by in record.reviewers
            if not (is_vouched_for or (verdict == "reject" and record.state == "retracted")):
                records.take([publishing.review(record, verdict, by, storable(note))])
            return records.record(record.id)

    @contextmanager
    def _team(self, name: str | None) -> Iterator[tuple[membership.Team, record_store.TeamRecordStore]]:
        with self._changing() as (core, view):
            if PERSONAL not in view.reads:
                raise Refused(
                    f"A team cannot be reached from {view.domain}. Ask from a project, or in the owner's own chat."
                )
            joined = membership.select_team(core.store, view.persona, name)
            yield joined, record_store.TeamRecordStore(core.store, view.persona, joined.domain)


def _signature(team: membership.Team, origin: str) -> str:
    """Name the member, with a suffix that shows the team when an agent or the supervisor acted."""
    return team.member if origin == "user" else f"{team.member[:50]}-{origin}"
