"""The results of a team's status and sync commands."""

from dataclasses import dataclass
from pathlib import Path

from lorebook.replication.team.membership import Team
from lorebook.replication.team.record_store import Taken


@dataclass(frozen=True)
class TeamStatus:
    """`records` counts by state. `unwritten` are the files that a sync would add to the repository."""

    team: Team
    records: dict[str, int]
    unwritten: list[str]


@dataclass(frozen=True)
class TeamSynced:
    taken: Taken
    proposed: int
    written: list[Path]
