"""`lorebook team`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from lorebook.base.values.formatting import clip
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

if TYPE_CHECKING:
    from lorebook.replication.team.membership import Team
    from lorebook.replication.team.record_store import Taken, TeamRecord

_member_option = click.option("--as", "member", metavar="NAME", help="Your name in the team, if not your login name.")
_TEAM = (click.option("--team", metavar="NAME", help="Which team, if the persona is in several."), *common.VIEW)
_RECORD = (
    *_TEAM,
    click.option("--type", help="decision, failure, discovery, solution, handoff, digest or fact."),
    click.option("--confidence", type=click.FloatRange(0, 1), help="How sure you are, from 0 to 1.  [default: 0.5]"),
    click.option("--valid-from", metavar="DATE", help="When it became true. The default is now."),
    click.option("--valid-until", metavar="DATE", help="The last day on which it is true."),
    click.option("--cite", "citations", metavar="ID", multiple=True, help="Lines of code, or a link, that support it."),
)


@common.group("team", shared=_TEAM)
def team_() -> None:
    """Share knowledge with a team, after review.

    Example: lorebook team join ~/src/handbook
    """


@team_.command(shared=common.VIEW)
@click.argument("name")
@click.argument("repository", metavar="[FOLDER]", required=False, shell_complete=common.complete_path)
@_member_option
def configure(name: str, repository: str | None, member: str | None) -> None:
    """Start a team, with its files in a Git repository.

    Example: lorebook team configure platform ~/code/handbook
    """
    _show_team(open_book().configure_team(name, repository, member=member))


@team_.command(shared=common.VIEW)
@click.argument("repository", metavar="FOLDER", shell_complete=common.complete_path)
@_member_option
def join(repository: str, member: str | None) -> None:
    """Join the team whose files are in a repository.

    Example: lorebook team join ~/src/handbook --as ada
    """
    _show_team(open_book().join_team(repository, member=member))


@team_.command()
def leave(team: str | None) -> None:
    """Leave a team, so that this persona no longer gets its records.

    Example: lorebook team leave --team platform
    """
    open_book().leave_team(team)
    show({"left": True}, "Left. Agents are not told its records until you join again.")


@team_.command(shared=_RECORD)
@click.argument("text", metavar="TEXT|ID")
def publish(text: str, **fields: Any) -> None:
    """Share some text, or one of your entries, as a candidate.

    Example: lorebook team publish "Deploy with make ship" --type decision
    """
    _show_record(open_book().publish(text, **fields))


@team_.command(shared=_RECORD)
@click.argument("id")
@click.argument("text", metavar="TEXT|ID")
def supersede(id: str, text: str, **fields: Any) -> None:
    """Propose a replacement for a record.

    It takes effect once somebody activates it.

    Example: lorebook team supersede k3v9q2m7x4ab "Deploy from the pipeline"
    """
    _show_record(open_book().publish(text, supersedes=id, **fields))


@team_.command()
@click.argument("id")
def activate(id: str, team: str | None) -> None:
    """Approve a candidate, so that agents are given it.

    Example: lorebook team activate k3v9q2m7x4ab
    """
    _show_record(open_book().activate(id, team=team))


@team_.command()
@click.argument("id")
@click.option("--note", default="", help="Why.")
def reject(id: str, note: str, team: str | None) -> None:
    """Reject a candidate.

    Example: lorebook team reject k3v9q2m7x4ab --note "That was only a trial"
    """
    _show_record(open_book().reject(id, note, team=team))


@team_.command()
@click.argument("id")
@click.argument("rating", metavar="helpful|not_helpful|stale|wrong")
@click.option("--note", default="", help="Why.")
def feedback(id: str, rating: str, note: str, team: str | None) -> None:
    """Rate a record.

    Example: lorebook team feedback k3v9q2m7x4ab stale --note "We left Redis in May"
    """
    _show_record(open_book().feedback(id, rating, note, team=team))


@team_.command("list")
def list_(team: str | None) -> None:
    """List the records, the best rated first.

    Example: lorebook team list
    """
    records = open_book().team_records(team)
    empty = "There is no record. `lorebook team sync` fetches them, and `publish` makes one."
    show({"records": records}, list(map(_line, records)) or empty)


@team_.command()
def status(team: str | None) -> None:
    """Count the records, and what a sync would write.

    Example: lorebook team status
    """
    found = open_book().team_status(team)
    counts = ", ".join(f"{count} {state}" for state, count in found.records.items()) or "none"
    lines = [_heading(found.team), f"Records: {counts}.", f"{counted(len(found.unwritten), 'file')} to write."]
    show(found, lines)


@team_.command()
def sync(team: str | None) -> None:
    """Read the repository's new files, and add yours.

    Example: lorebook team sync
    """
    done = open_book().sync_team(team)
    lines = list(_taken(done.taken))
    if done.proposed:
        lines.append(f"Proposed {counted(done.proposed, 'entry', 'entries')}.")
    if done.written:
        lines.append(f"Wrote {counted(len(done.written), 'file')}. Commit and push them to share them.")
    show(done, lines)


@team_.command()
@click.argument("file", shell_complete=common.complete_path)
def export(file: str, team: str | None) -> None:
    """Write the records and their reviews as one bundle.

    Example: lorebook team export platform.json
    """
    count = open_book().export_team(file, team=team)
    show({"records": count}, f"Wrote {counted(count, 'record')} to {file}.")


@team_.command("import")
@click.argument("path", shell_complete=common.complete_path)
def import_(path: str, team: str | None) -> None:
    """Import records from a bundle or a repository.

    Those of Repository Memory can be imported too.

    Example: lorebook team import platform.json
    """
    taken = open_book().import_team(path, team=team)
    show(taken, list(_taken(taken)))


@team_.command()
@click.option("--apply", is_flag=True, help="Carry out the command's decisions, instead of only listing them.")
def supervise(apply: bool, team: str | None) -> None:
    """Have a command of your own review each candidate.

    Example: lorebook team supervise --apply
    """
    verdicts = open_book().supervise(apply=apply, team=team)
    lines = [harmless(f"{verdict.record.id}  {verdict.decision}  {verdict.reason}") for verdict in verdicts]
    if not apply and any(verdict.decision != "hold" for verdict in verdicts):
        lines.append("Nothing was changed. To act on this, add --apply.")
    show({"applied": apply, "verdicts": verdicts}, lines or "There is no candidate.")
    if failed := sum(verdict.failed for verdict in verdicts):
        advice = "Fix the command in the team-supervisor setting, and try again."
        raise click.ClickException(f"The supervisor failed on {counted(failed, 'candidate')}. {advice}")


def _heading(team: "Team") -> str:
    place = f"at {team.repository}" if team.repository else "with no repository"
    return harmless(f"You are {team.member} in {team.name}, {place}.")


def _show_team(team: "Team") -> None:
    show(team, [_heading(team), *(["`lorebook team sync` reads and writes its files."] if team.repository else [])])


def _show_record(record: "TeamRecord") -> None:
    show(record, [_line(record), "The team gets this with your next `lorebook team sync` and commit, or bundle."])


def _line(record: "TeamRecord") -> str:
    reviewed = f", activated by {', '.join(record.reviewers)}" if record.reviewers else ""
    rated = f", rated {record.score:+}" if record.score else ""
    summary = f"{record.state} {record.type} by {record.author}{reviewed}{rated}"
    return harmless(f"{record.id}  {summary}: {clip(record.text, 300)}")


def _taken(taken: "Taken") -> Iterator[str]:
    common.warn(taken.warnings)
    yield f"{counted(taken.new, 'record')} new, {taken.changed} changed, {len(taken.conflicts)} in conflict."
    for id in taken.conflicts:
        yield f"{id} was edited there, and stays as it was here. Revert the edit, and use `lorebook team supersede`."
