"""The branch that a command shows, for hosts that record none, or only the one that a session began on."""

import re

_GIT = re.compile(r"\b(?:git|gh)\s")
_ELSEWHERE = re.compile(r"\b(?:cd|pushd|git -C|git clone|git worktree)\s")
_BRANCH = re.compile(
    r"^(?:(?:Switched to (?:a new |and reset )?branch|Already on) '(\S+)'\s*$"
    r"|On branch (\S+)\s*$"
    r"|\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,40}\] )",
    re.MULTILINE,
)
_SHORT_STATUS = re.compile(r"## (\S+?)(?:\.\.\.\S+(?: \[.*\])?)?$", re.MULTILINE)
_ASKS_FOR_STATUS = re.compile(r"git status[^;&|]* (?:--branch|-s?bs?)\b")
_ASKS_FOR_NAME = ("git branch --show-current", "git rev-parse --abbrev-ref HEAD")


def branch_shown(command: str, printed: str) -> str:
    """Empty if the command shows none, or may have run in another repository."""
    if not _GIT.search(command) or _ELSEWHERE.search(command):
        return ""
    if shown := _BRANCH.findall(printed):
        return "".join(shown[-1])
    if _ASKS_FOR_STATUS.match(command) and (status := _SHORT_STATUS.match(printed)):
        return status[1]
    words = printed.split() if command in _ASKS_FOR_NAME else []
    return words[0] if len(words) == 1 and words != ["HEAD"] else ""
