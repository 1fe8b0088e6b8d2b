"""Finding another program, and starting it so that its arguments arrive as they are.

Windows starts a batch file through cmd, which reads the arguments as commands: it stops at a line break, expands
`%NAME%`, and runs what follows `&`. npm installs every program as such a file, so those are read and not run.
"""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from lorebook.base import system
from lorebook.base.errors import Unavailable

_BATCH_FILES = (".bat", ".cmd")
_RUNNABLE = (".com", ".exe", *_BATCH_FILES)
_LONGEST_CMD_LINE = 8_000

# A file that does anything more, such as setting a variable, does not match.
_NPM_SHIM = re.compile(
    r"""
    @ECHO\ off\s+GOTO\ start\s+:find_dp0\s+SET\ dp0=%~dp0\s+EXIT\ /b\s+:start\s+SETLOCAL\s+CALL\ :find_dp0\s+
    (?P<node>IF\ EXIST\ "%dp0%\\node\.exe"\ \(.+?"%_prog%"\ (?P<options>[^"%\n]*))?
    "%dp0%\\(?P<target>[^"\n]+)"\ +%\*\s*
    """,
    re.VERBOSE | re.DOTALL,
)


def find(name: str) -> str | None:
    """The file that a command's first word stands for."""
    if not system.IS_WINDOWS:
        return shutil.which(name)
    # `shutil.which` would look in the working folder first, where any repository could put a `claude.cmd`.
    folders = [""] if os.path.dirname(name) else [folder.strip('"') for folder in os.get_exec_path() if folder]
    suffixes = ("",) if name.lower().endswith(_RUNNABLE) else _RUNNABLE
    files = (os.path.abspath(os.path.join(folder, name + suffix)) for folder in folders for suffix in suffixes)
    return next(filter(os.path.isfile, files), None)


def resolve(command: Sequence[str]) -> list[str]:
    """The command to give the system. Raises `Unavailable` if the program would not get these arguments."""
    if not system.IS_WINDOWS:
        return list(command)
    program, arguments = _require(command[0]), command[1:]
    if not program.lower().endswith(_BATCH_FILES):
        return [program, *arguments]
    if behind := _behind_npm_shim(Path(program)):
        return [*behind, *arguments]
    words = [program, *arguments]
    if not all(map(_passes_through_cmd, words)) or len(" ".join(words)) > _LONGEST_CMD_LINE:
        raise Unavailable(
            f"{program} is a batch file, and cmd would change its arguments or run a part of them. "
            f"Install `{command[0]}` with npm or as an .exe, and put that first on PATH."
        )
    return words


def _require(name: str) -> str:
    if (found := find(name)) is None:
        raise Unavailable(f"`{name}` cannot be run: there is no such program. Install it, or add its folder to PATH.")
    return found


def _behind_npm_shim(file: Path) -> list[str] | None:
    if not (shim := _NPM_SHIM.fullmatch(file.read_text(encoding="utf-8", errors="replace"))):
        return None
    target = os.path.normpath(file.parent / shim["target"])
    if not shim["node"]:
        return resolve([target]) if target.lower().endswith(".exe") else None
    node = find(str(file.with_name("node.exe"))) or _require("node.exe")
    return [node, *shim["options"].split(), target]


def _passes_through_cmd(word: str) -> bool:
    # `subprocess` quotes a word only if it has a space.
    return not re.search(r'["%!\r\n]' if " " in word else r'["%!\r\n&|<>()^]', word)
