"""Where things are, and the environment as it was before any test changed it."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"
IS_WINDOWS = sys.platform == "win32"
COMMAND = str(Path(sys.executable).with_name("lorebook.exe" if IS_WINDOWS else "lorebook"))
MODELS = ROOT / ".models"

OUTER_ENVIRONMENT = dict(os.environ)
GIT = shutil.which("git")

_NEEDED_BY_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME", "WINE")


def scratch_environment(user):
    """The variables of a user whose folder is `user`. Only Git is on PATH, so that no test can find a real host."""
    (tools := user.parent / "bin").mkdir(exist_ok=True)
    variables = {"HOME": user, "PATH": tools, "LANG": "C.UTF-8", "TZ": "UTC"}
    if IS_WINDOWS:
        variables |= {name: value for name, value in OUTER_ENVIRONMENT.items() if name.startswith(_NEEDED_BY_WINDOWS)}
        variables |= {"USERPROFILE": user, "APPDATA": user / "AppData/Roaming", "LOCALAPPDATA": user / "AppData/Local"}
        # Git is more than one file there, and conda's Python finds its libraries on PATH.
        folders = [tools, *([Path(GIT).parent] if GIT else []), Path(sys.base_prefix, "Library", "bin")]
        variables["PATH"] = os.pathsep.join(map(str, folders))
    elif not (tools / "git").exists():
        (tools / "git").symlink_to(GIT)
    return {name: str(value) for name, value in variables.items()}


def tools_folder():
    """The first folder on a test's PATH."""
    return Path(os.environ["PATH"].split(os.pathsep)[0])
