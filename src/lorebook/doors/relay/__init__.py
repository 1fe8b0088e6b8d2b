"""`lorebook mcp` and `lorebook search` as thin clients of the worker, which has their code loaded already.

Like a hook, the clients import nothing slow. Whatever the worker does not take, they leave to the ordinary command.
"""

import os
import time


def caller() -> dict[str, object]:
    """What the worker has to know in order to answer as this process would."""
    return {
        "folder": os.getcwd(),
        "environ": {name: value for name, value in os.environ.items() if name.startswith("LOREBOOK_")},
        "zone": time_zone(),
    }


def time_zone() -> str:
    return f"{os.environ.get('TZ')} {time.timezone} {time.altzone}"
