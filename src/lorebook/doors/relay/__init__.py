"""`lorebook mcp` and `lorebook search` as thin clients of the worker, which has their code loaded already.

Like a hook, the clients import nothing slow. Whatever the worker does not take, they leave to the ordinary command.
"""

import os

from lorebook.app.worker import client


def caller() -> dict[str, object] | None:
    """What the worker has to know in order to answer as this process would, or None if it is not to be asked."""
    if not client.is_enabled():
        return None
    try:
        return {"folder": os.getcwd(), "environ": client.own_variables(), "zone": client.time_zone()}
    except OSError:
        return None  # The ordinary command says that its folder is gone.
