"""Every call that differs between operating systems. `posix` and `windows` offer the same names, documented in `posix`.

Hooks load this, so both use `_socket` and `_signal`: `socket` and `signal` would take several milliseconds to import.
"""

import sys

if sys.platform == "win32":
    from lorebook.base.system.windows import *  # noqa: F403
else:
    from lorebook.base.system.posix import *  # noqa: F403

IS_MACOS = sys.platform == "darwin"
IS_WINDOWS = sys.platform == "win32"
