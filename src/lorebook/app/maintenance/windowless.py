"""What Task Scheduler starts with `pythonw`: it runs its arguments as a command, in a console that has no window.

`python` would show a window. The round cannot run in `pythonw` itself, which has no console, so that each call of Git
would open a window of its own.
"""

import subprocess
import sys

if __name__ == "__main__" and sys.platform == "win32":
    sys.exit(subprocess.run(sys.argv[1:], creationflags=subprocess.CREATE_NO_WINDOW).returncode)
