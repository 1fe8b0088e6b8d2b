"""The line that a host gives its shell to run a hook: writing it for each shell, and reading it back.

If Lorebook is removed the shell fails, and a host may answer a failure by refusing the prompt. So every line exits 0.
"""

import ntpath
import re
import shlex
from collections.abc import Sequence

from lorebook.base import shells

_OURS = re.compile(r"""lorebook(?i:\.exe)?['"]? (--home .+ )?hook [\w-]+ (\|\| true|[;&] exit 0)$""")
_FOR_CMD = re.compile(r"pushd (?P<folder>.+?)&& \.\\(?P<name>\S+) ")


def for_sh(command: Sequence[str]) -> str:
    return f"{shlex.join(command)} || true"


def for_powershell_and_bash(command: Sequence[str]) -> str:
    """Windows PowerShell has no `||`. The space before `;` lets cmd run the line too, if no path needs quotes."""
    return f"{shells.portable_line(command)} ; exit 0"


def for_cmd(command: Sequence[str], home: str | None) -> str:
    """For a host that garbles double quotes. Paths go to `set` and `pushd`, which need none."""
    folder, name = ntpath.split(command[0])
    choice = f"set LOREBOOK_HOME={shells.cmd_escape(home)}&& " if home else ""
    return f"{choice}pushd {shells.cmd_escape(folder)}&& .\\{' '.join([name, *command[1:]])} & exit 0"


def is_ours(line: str) -> bool:
    """Whether a line calls any Lorebook, on any system."""
    return bool(_OURS.search(line))


def executable(line: str) -> str:
    """The file that one of our lines runs."""
    if found := _FOR_CMD.search(line):
        return ntpath.join(shells.cmd_unescape(found["folder"]), found["name"])
    return shlex.split(line)[0]
