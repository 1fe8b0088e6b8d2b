"""The commits that a command made and the pull requests that it opened, as opposed to those that it printed."""

import re
from itertools import pairwise

from lorebook.base import limits
from lorebook.base.redaction import clean
from lorebook.hosts.activity import shell

_COMMITS = r"git (?:commit|cherry-pick|revert|merge|rebase)(?: |$)"
_ANNOUNCED = r"(?m)^\[(?:detached HEAD|\S++)(?: \([^()\n]{1,40}\))? ([0-9a-f]{7,64})\] (.*)"
# A line of `git log --oneline` or of `git rev-parse`, or the head of an entry of `git log`.
_LISTED = r"(?m)^(?:commit )?([0-9a-f]{7,64})(?: \(HEAD[^)\n]*+\))?(?: |(?:\n\w++: .*+){2,3}\n\n {4}|$)(.*)"
_LISTS_HEAD = r"git (?:log|show|rev-parse)(?: -(?!-all|-reverse)\S++| \d++| \S*HEAD)*$"
_REFUSED = r"(?m)^(?:fatal:|no.* to commit)"
_OPENS_REQUEST = r"(?:gh pr (?:create|new)|glab mr (?:create|new)|hub pull-request)(?: |$)"
_REQUEST = r"(?m)(?<!already exists:\n)^ *+(https?://[\w.:/-]{1,300}/(?:pull|merge_requests)/\d{1,10})[ \t]*+$"


def commits(command: str, output: str) -> list[tuple[str, str]]:
    """The hash and the subject of each commit. `output` must be `readable`."""
    if not any(re.match(_COMMITS, shell.invocation(part)) for part in shell.parts(command)):
        return []
    found = re.findall(_ANNOUNCED, output)
    if len(found) > 1 and shell.prints_stored_text(command):
        found = _with_message_in(command, found) or found
    found = found or _quiet_commits(command, output)
    return [(commit, shell.shortened(clean(subject), limits.SUBJECT_CHARACTERS)) for commit, subject in found]


def pull_requests(command: str, output: str) -> list[str]:
    """The address of each pull request. `output` must be `readable`."""
    calls = [shell.invocation(part) for part in shell.parts(command) if part.program in ("gh", "glab", "hub")]
    opens = [re.match(_OPENS_REQUEST, call) is not None for call in calls]
    if not any(opens):
        return []
    urls = [url for url in dict.fromkeys(re.findall(_REQUEST, output)) if url not in command]
    if all(opens) and not shell.prints_stored_text(command):
        return urls
    # Other parts may have printed addresses too, before or after.
    return urls[: sum(opens)] if opens[0] else urls[-sum(opens) :]


def _quiet_commits(command: str, output: str) -> list[tuple[str, str]]:
    """`git commit -q` prints nothing, but is often followed by a look at the log."""
    calls = [(shell.invocation(part), part.operator) for part in shell.parts(command)]
    if not any(call.startswith("git commit") for call, _ in calls) or re.search(_REFUSED, output):
        return []
    listed = re.findall(_LISTED, output)
    if named := _with_message_in(command, listed):
        return named
    for (call, operator), (following, _) in pairwise(calls):
        if re.match(r"git (?:log|show|rev-parse)", call):
            break
        if call.startswith("git commit") and operator == "&&" and re.match(_LISTS_HEAD, following):
            return listed[:1]
    return []


def _with_message_in(command: str, found: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The first commit of each subject that the command has as a whole line or quotation."""
    script = command[: limits.SCANNED_OUTPUT_CHARACTERS]
    given = {*script.split("\n"), *re.split(r'["\n]', script), *re.split(r"['\n]", script)}
    first = {subject: commit for commit, subject in reversed(found) if subject and subject in given}
    return [(commit, subject) for subject, commit in first.items()]
