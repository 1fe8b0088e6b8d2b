"""What the soak tests share: the seed, a mock model, and a look at the processes of a test."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

from support.mock_distiller import chat, evaluate
from support.mock_services import Service

SEED = int(os.environ.get("SOAK_SEED", 1))
KILLS = int(os.environ.get("SOAK_KILLS", 70))


class Model(Service):
    """Embeds, and takes each of the user's messages for a fact."""

    def __init__(self):
        super().__init__(_respond)

    def handle_error(self, *request):
        """Its callers get killed."""


def _respond(request):
    if request.path != "/embeddings":
        return chat(json.dumps(evaluate(request.body["messages"][-1]["content"])))
    vectors = [[byte - 127.5 for byte in random.Random(text).randbytes(384)] for text in request.body["input"]]
    return {"data": [{"index": index, "embedding": one} for index, one in enumerate(vectors)]}


def stop_payload(turn, reply):
    fields = {"session_id": "s1", "cwd": os.getcwd(), "prompt_id": turn, "last_assistant_message": reply}
    return json.dumps({"hook_event_name": "Stop"} | fields)


def processes(folder):
    """Those whose command names something in a test's own folder, as a worker's and a launcher's do."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(f"{folder}/") in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found
