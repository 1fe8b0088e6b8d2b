"""The teams that a persona belongs to. Membership is in the log, but a repository's path is local to the machine."""

import getpass
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.files import read_text_or_empty, write_atomically
from lorebook.base.home import Home
from lorebook.base.ids import slug
from lorebook.store.kinds.declarations import TEAM_JOINED
from lorebook.store.kinds.items import forgotten
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.state.rows import Declaration
from lorebook.store.store import Store


@dataclass(frozen=True)
class Team:
    """`member` is the name under which this persona's user publishes and reviews."""

    name: str
    member: str
    repository: Path | None

    @property
    def domain(self) -> str:
        return f"team:{self.name}"


def teams(store: Store, persona: str) -> dict[str, Team]:
    joins = sorted(store.table(Declaration).find(persona=persona, kind=TEAM_JOINED), key=lambda row: row.sequence)
    folders = {name: Path(folder) for name, folder in _repositories(store.home).items()}
    return {join.name: Team(join.name, join.value, folders.get(join.name)) for join in joins}


def select_team(store: Store, persona: str, name: str | None) -> Team:
    if not (joined := teams(store, persona)):
        advice = "Run `lorebook team configure NAME`, or `lorebook team join FOLDER`."
        raise NotFound(f"This persona is in no team. {advice}")
    if (name := name or (next(iter(joined)) if len(joined) == 1 else None)) not in joined:
        raise InvalidInput(f"Name one of this persona's teams with --team: {', '.join(joined)}.")
    return joined[str(name)]


def checked_name(text: str) -> str:
    if not (name := slug(text)[:64]):
        raise InvalidInput(f"{text!r} cannot be a name. Use letters, digits and hyphens.")
    return name


def join(store: Store, persona: str, name: str, member: str | None, repository: Path | None) -> Team:
    """Join a team or update the membership. An omitted value keeps its setting, even from before a `leave`."""
    with store.write() as drafts:
        old = teams(store, persona).get(name)
        member = checked_name(member or (old.member if old else _former_name(store, persona, name)))
        if not old or old.member != member:
            drafts.append(declare(TEAM_JOINED, persona, f"team:{name}", name, member))
        if repository:
            folders = _repositories(store.home) | {name: str(repository)}
            write_atomically(store.home.path("teams.json"), json.dumps(folders, indent=2).encode())
    return teams(store, persona)[name]


def leave(store: Store, persona: str, team: Team) -> None:
    with store.write() as drafts:
        joins = declared(store.database, persona, [team.domain], TEAM_JOINED)
        drafts += (forgotten(join.target) for join in joins)


def _former_name(store: Store, persona: str, team: str) -> str:
    """The member name last used in a team, or else the login name. Only the log keeps ended memberships."""
    joins = TEAM_JOINED.bodies(store.log.of_kind(TEAM_JOINED))
    names = [join["value"] for join in joins if (join["persona"], join["name"]) == (persona, team)]
    return names[-1] if names else getpass.getuser()


def _repositories(home: Home) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(read_text_or_empty(home.path("teams.json"))))
    return {}
